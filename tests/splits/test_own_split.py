"""A new split is one class: its flag, the build, `plan` and AssignFolds all follow from it."""

import json
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import pytest

import beam_pipeline as pf
from beam_pipeline.settings import setting, whole_number
from beam_pipeline.splits.choice import SPLITS
from beam_pipeline.splits.split import Assignment, Split
from tests.support.making import write_rows
from tests.support.running import digests, manifest, pairfold, records

ROWS = [(f"v{at}", f"v{at + 1}", at % 12) for at in range(48)]
ITEMS = [{"id": f"v{at}", "title": f"title {at}"} for at in range(49)]


@dataclass(frozen=True, kw_only=True)
class ByLabel(Split):
    name = "label"
    when = "For labels that the model has never seen."

    label_step: int = setting("so many neighbouring labels share a fold", "N", whole_number, 1)

    def decide(self, pairs, known):
        zones = pairs.labels[pairs.main].astype(np.int64) // self.label_step % self.zones
        return Assignment(self.parts_of_main(pairs.roles, zones))


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.setitem(SPLITS, "label", ByLabel)
    (tmp_path / "items").write_text("".join(json.dumps(item) + "\n" for item in ITEMS))
    files = ["--items", tmp_path / "items", "--labels", write_rows(tmp_path / "labels", ROWS)]
    return [*files, "--folds", 3, "--label-step", 4]


@pytest.mark.usefixtures("quick_beam")
def test_it_builds_and_plans_and_serves_a_pipeline_of_ones_own(flags, tmp_path):
    built = json.loads(pairfold("pairs", *flags, "--split-by", "label", "--output", tmp_path / "out", "--json").out)
    for fold in range(3):
        labels = {each["sim"][0] for each in records(tmp_path / "out", fold, "val")}
        assert labels == set(range(4 * fold, 4 * fold + 4))
    assert manifest(tmp_path / "out")["settings"].items() >= {"split_by": "label", "label_step": 4}.items()

    planned = json.loads(pairfold("plan", *flags, "--json").out)["splits"][-1]
    assert (planned["split_by"], planned["when"]) == ("label", ByLabel.when)
    assert [fold["leakage"] for fold in planned["folds"]] == [fold["leakage"] for fold in built["folds"]]

    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        inputs = {"items": pipeline | "items" >> beam.Create(ITEMS), "labels": pipeline | "labels" >> beam.Create(ROWS)}
        folded = inputs | pf.JoinPairs() | pf.AssignFolds(split_by="label", folds=3, label_step=4)
        folded | pf.WriteDataset(tmp_path / "own")
    assert digests(tmp_path / "own") == digests(tmp_path / "out")


def test_its_flag_belongs_to_it(flags, tmp_path):
    said = pairfold("pairs", *flags, "--output", tmp_path / "out", status=2).err
    assert "--label-step applies only to --split-by label" in said
