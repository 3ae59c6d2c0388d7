"""Makes the workloads, runs pairfold and its peers in alternation, checks that they agree, and prints the figures."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from beam_pipeline.cli.terminal import table
from benchmarks import growth, workloads
from benchmarks.meter import Reading, measure, median

ROOT = Path(__file__).resolve().parents[1]
SUITES = ("video", "text", "large", "formats", "files", "growth", "startup", "loading", "sequences")
PEERS = ("expert", "ray", "duckdb", "script")
_SLOW = ("ray", "duckdb", "script", "loop")  # each is run once
_DISK = 30e9  # bytes, at full size
_MEMORY = 0.6  # GB: the target on two cores
Command = Sequence[object]


def _printed(module: str, *arguments: object) -> str:
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _target(what: str, value: float, at_least: float = 0, at_most: float = 0) -> None:
    verdict = "met" if (value >= at_least if at_least else value <= at_most) else "MISSED"
    bound = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(f"  {value:.2f} {what}; the target is {bound}: {verdict}", flush=True)


class Bench:
    def __init__(self, folder: Path, runs: int, share: float, labels: Path | None, peers: Sequence[str]) -> None:
        self._peers = peers
        self._folder, self._runs, self._share, self._labels = folder, runs, share, labels
        self._out = folder / "out"
        self._written = 0  # bytes, by the last run of pairfold

    def _data(self, name: str, times: float = 1) -> Path:
        folder = self._folder / f"{name}-{times}"
        if not folder.exists():
            folder.mkdir()
            getattr(workloads, name)(folder, self._share * times, *([self._labels] if name == "video" else []))
        return folder

    def _pairfold(self, *arguments: object) -> Command:
        return [sys.executable, "-m", "beam_pipeline", *arguments, "--output", self._out]

    def _pairs(self, data: Path, items: Path | None = None) -> Command:
        return self._pairfold("pairs", "--items", items or data / "items.tfrecord", "--labels", data / "label.tsv")

    def _peer(self, name: str, data: Path, *more: object) -> Command:
        offline = [ROOT / "scripts/offline.sh"] if name == "ray" else []  # it would listen on every interface
        return [*offline, sys.executable, "-m", "benchmarks.peers", name, data, self._out, *more]

    def _race(
        self, title: str, commands: Mapping[str, Command | Callable[[], Command]], message: str = ""
    ) -> dict[str, Reading]:
        """Ratios are to the first command. With a `message` type, all that write records must write the same."""
        readings: dict[str, list[Reading]] = {name: [] for name in commands}
        fingerprints = {}
        for run in range(self._runs):
            for name, command in commands.items():
                if run and name in _SLOW:
                    continue
                readings[name].append(measure(command() if callable(command) else command))
                if (manifest := self._out / "manifest.json").exists():
                    self._written = sum(file["bytes"] for file in json.loads(manifest.read_text())["files"])
                if message and run == 0 and name != "copy":
                    fingerprints[name] = _printed("agreement", self._out, message).strip()
                shutil.rmtree(self._out, ignore_errors=True)
        if len(set(fingerprints.values())) > 1:
            raise SystemExit(f"{title}: the outputs differ: {fingerprints}")
        rows, first = [[title, "median s", "ratio", "peak GB", "runs"]], median(next(iter(readings.values())))
        for name, found in readings.items():
            seconds, gigabytes = median(found)
            each = " ".join(f"{reading.seconds:.1f}" for reading in found)
            rows.append([f"  {name}", f"{seconds:.1f}", f"{seconds / first.seconds:.2f}", f"{gigabytes:.2f}", each])
        agreed = f"\n  all wrote the same {int(fingerprints['pairfold'].split()[0]):,} records" if message else ""
        print("\n" + table(rows) + agreed, flush=True)
        return {name: median(found) for name, found in readings.items()}

    def _against_peers(self, title: str, data: Path, lead: float, **more: Callable[[], Command]) -> dict[str, Reading]:
        peers = {peer: self._peer(peer, data) for peer in self._peers}
        found = self._race(title, {"pairfold": self._pairs(data), **more, **peers}, "Example")
        if "expert" in found:
            _target("times as fast as expert", found["expert"].seconds / found["pairfold"].seconds, at_least=lead)
        _target("GB", found["pairfold"].gigabytes, at_most=_MEMORY)
        return found

    def video(self) -> None:
        data = self._data("video")
        found = self._against_peers("video", data, 3, copy=lambda: self._peer("copy", data, self._written))
        _target("times as long as copy", found["pairfold"].seconds / found["copy"].seconds, at_most=1.5)

    def text(self) -> None:
        self._against_peers("text", self._data("text"), 1.5)

    def large(self) -> None:
        self._against_peers("text, five times the size", self._data("text", 5), 2.5)

    def files(self) -> None:
        """Inputs that could make memory grow: many small files, and one pair over and over."""
        data = self._data("text", 0.1)
        builds = {f"{count:,} item files": self._pairs(data, growth.in_files(data, count)) for count in (2000, 20_000)}
        builds |= {
            f"one pair {count:,} times": self._pairs(growth.repeated(data, count)) for count in (300_000, 3_000_000)
        }
        _target("GB", max(each.gigabytes for each in self._race("files", builds).values()), at_most=_MEMORY)

    def growth(self) -> None:
        """Each feature at a usual size and at ten times that."""
        sizes = {times: growth.features(self._data("text", times / 10)) for times in (1, 10)}
        for name in sizes[1]:
            builds = {f"{times} times": self._pairfold(*each[name]) for times, each in sizes.items()}
            for times in sizes if name == "export" else ():
                measure([*self._pairs(data := self._data("text", times / 10))[:-1], data / "dataset"])
            small, large = self._race(name, builds).values()
            _target("times as long", large.seconds / small.seconds, at_most=10)

    def startup(self) -> None:
        sample = ROOT / "examples/pairs"
        build = self._pairfold("pairs", "--items", sample / "items.tfrecord", "--labels", sample / "labels.tsv")
        self._race("startup", {"import apache_beam": [sys.executable, "-c", "import apache_beam"], "sample": build})

    def loading(self) -> None:
        measure(self._pairs(self._data("video")))
        runs = [
            [float(_printed("loading", name, self._out)) for name in ("load", "by-hand")] for _ in range(self._runs)
        ]
        ours, theirs = map(statistics.median, zip(*runs, strict=True))
        rows = [["  load", f"{ours:,.0f}", "1.00"], ["  by hand", f"{theirs:,.0f}", f"{theirs / ours:.2f}"]]
        print("\n" + table([["loading", "records/s", "ratio"], *rows]), flush=True)
        shutil.rmtree(self._out)

    def formats(self) -> None:
        data = self._data("video")
        for form in ("parquet", "gzip", "jsonl"):
            items = workloads.video_as(data, form)
            only_read = {} if form == "parquet" else {"only reading": self._peer("read", items)}
            found = self._race(
                f"video as {form}", {form: self._pairs(data, items), "TFRecord": self._pairs(data), **only_read}
            )
            ours, *floor = (each.seconds for each in found.values())
            _target(f"times as long as {' plus '.join(list(found)[1:])}", ours / sum(floor), at_most=1.5)
            _target("GB", found[form].gigabytes, at_most=_MEMORY)
            items.unlink()

    def sequences(self) -> None:
        data = self._data("sentences")
        ours = self._pairfold("sequences", "--input", data / "rows.tsv", "--sequences", 2)
        self._race("sequences", {"pairfold": ours, "loop": self._peer("loop", data)}, "SequenceExample")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of: {', '.join(SUITES)} (default: the first two)")
    parser.add_argument("--runs", type=int, default=3, help="of each command but the slow peers (default: 3)")
    parser.add_argument("--share", type=float, default=1.0, help="of the full size, for a quick look")
    parser.add_argument("--labels", type=Path, help="a TSV of id, id, label to use for video, such as the contest's")
    parser.add_argument("--folder", type=Path, help="where to work; all is removed after (default: the temporary one)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS[:2], help="(default: expert ray)")
    flags = parser.parse_args()
    if unknown := set(flags.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    with tempfile.TemporaryDirectory(prefix="pairfold-bench-", dir=flags.folder) as folder:
        if (free := shutil.disk_usage(folder).free) < _DISK * flags.share:
            parser.error(f"{_DISK * flags.share / 1e9:.0f} GB of disk are needed, and {folder} has {free / 1e9:.0f}")
        bench = Bench(Path(folder), flags.runs, flags.share, flags.labels, flags.peers)
        for suite in flags.suites or SUITES[:2]:
            getattr(bench, suite)()


if __name__ == "__main__":
    main()
