"""Running the report, and reading its two files."""

import html
import re
from pathlib import Path
from typing import NamedTuple

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import statistics_pb2

from tests.support.running import pairfold

SCRIPT = "<script>alert(1)</script>"


class Report(NamedTuple):
    path: Path

    def section(self, name):
        return re.search(f'<section id="{name}">(.*?)</section>', self.path.read_text(encoding="utf-8"), re.DOTALL)[1]

    def text(self, name):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.section(name))).split())

    def findings(self):
        return [html.unescape(each) for each in re.findall("<span>(.*?)</span>", self.section("attention"))]

    def label_counts(self, train=False):
        """By chart, the count that each bar's tooltip gives for the bar itself, or for train."""
        tip = r'title="([^"]*): [^"]*, train (\S+)' if train else r'title="([^"]*): (\S+)'
        return {
            title: {html.unescape(name): int(n.replace(",", "")) for name, n in re.findall(tip, bars)}
            for title, bars in re.findall("<figcaption>(.*?) <small>(.*?)</figure>", self.section("labels"), re.DOTALL)
        }

    def datasets(self):
        text = self.path.with_suffix(".statistics.pbtxt").read_text(encoding="utf-8")
        return {
            each.name: each for each in text_format.Parse(text, statistics_pb2.DatasetFeatureStatisticsList()).datasets
        }

    def features(self, scope="all"):
        return {each.path.step[-1]: each for each in self.datasets()[scope].features}


def report(folder, home):
    pairfold("report", folder, "--output", home / "report.html", "--workers", 1)
    return Report(home / "report.html")
