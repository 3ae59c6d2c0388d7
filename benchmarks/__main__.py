"""Makes the workloads, runs pairfold and its peers in alternation, checks that they agree, and prints the figures."""

import argparse
import compileall
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from beam_pipeline.cli.terminal import table
from benchmarks import growth, workloads
from benchmarks.meter import Reading, measure, median, scratch_bytes

ROOT = Path(__file__).resolve().parents[1]
TARGETS = ("vectors", "video", "text", "large", "files", "tuples", "sweep")
SUITES = (*TARGETS, "formats", "repeats", "growth", "startup", "loading", "sequences")
PEERS = ("expert", "ray", "duckdb", "script")
_SLOW = ("ray", "duckdb", "script", "loop")  # each is run once
_DISK = 30e9  # bytes, at full size
_MEMORY = 0.6  # GB: the target on two cores
_ITEM_SIZES, _SIZES_INPUT = (100, 200, 400, 700, 1500, 2500, 5000, 10_000, 30_000, 100_000), 0.5e9
_INPUTS, _INPUTS_ITEM = (0.1e9, 0.25e9, 0.5e9, 1e9, 2.5e9, 5e9), 1000
_STEADY = 4  # seconds: a shorter case of the sweep is repeated, and its best time counts
_WITH_ROOM = """
from beam_pipeline.cli import main
main.share_one_heap()
with main.importing():
    from beam_pipeline.engine import page_cache
page_cache.limit = lambda workers: {}
main.run()
"""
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

    def _note_written(self) -> None:
        if (manifest := self._out / "manifest.json").exists():
            self._written = sum(file["bytes"] for file in json.loads(manifest.read_text())["files"])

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
                self._note_written()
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

    def _against_peers(self, title: str, data: Path, lead: float = 0) -> dict[str, Reading]:
        peers = {peer: self._peer(peer, data) for peer in self._peers}
        copy = {"copy": lambda: self._peer("copy", data, self._written)}
        found = self._race(title, {"pairfold": self._pairs(data), **copy, **peers}, "Example")
        if lead and "expert" in found:
            _target("times as fast as expert", found["expert"].seconds / found["pairfold"].seconds, at_least=lead)
        _target("GB", found["pairfold"].gigabytes, at_most=_MEMORY)
        return found

    def _in_format(self, title: str, data: Path, items: Path, bound: float, *library: str) -> None:
        """A build from `items` beside one from TFRecords and, unless they are Parquet, a library that only reads."""
        form = items.suffix[1:]
        only_read = {} if form == "parquet" else {"only reading": self._peer("read", items, *library)}
        found = self._race(
            f"{title} as {form}", {form: self._pairs(data, items), "TFRecord": self._pairs(data), **only_read}
        )
        ours, *floor = (each.seconds for each in found.values())
        _target(f"times as long as {' plus '.join(list(found)[1:])}", ours / sum(floor), at_most=bound)
        _target("GB", found[form].gigabytes, at_most=_MEMORY)
        if (title, form) == ("vectors", "parquet"):
            unpacked = [sys.executable, "-m", "benchmarks.unpacked", items, *self._pairs(data)[3:]]
            self._race("the floor for that", {"TFRecord": self._pairs(data), "after unpacking": unpacked})
        items.unlink()

    def vectors(self) -> None:
        self._against_peers("vectors", data := self._data("vectors"), 2)
        for form in ("parquet", "jsonl"):
            self._in_format("vectors", data, workloads.vectors_as(data, form, self._share), 1.3, "pyarrow")

    def video(self) -> None:
        found = self._against_peers("video", self._data("video"))
        _target("times as long as copy", found["pairfold"].seconds / found["copy"].seconds, at_most=1.4)

    def text(self) -> None:
        self._against_peers("text", self._data("text"), 1.5)

    def large(self) -> None:
        self._against_peers("text, five times the size", self._data("text", 5), 3)

    def files(self) -> None:
        """A file for each item."""
        data, count = self._data("text", 0.1), round(20_000 * self._share)
        builds = {"one file": self._pairs(data), f"{count:,} files": self._pairs(data, growth.in_files(data, count))}
        one, many = self._race("files", builds).values()
        _target("times as long as one file", many.seconds / one.seconds, at_most=5)
        _target("GB", many.gigabytes, at_most=_MEMORY)

    def tuples(self) -> None:
        """25,000 positives among the items of `text`, each with 32 negatives."""
        data, scratch = self._data("text"), [0]
        flags = "--labels", workloads.positives(data, 40), "--split-by", "first-id", "--tuples", "--negatives", 32
        command = self._pairfold("pairs", "--items", data / "items.tfrecord", *flags)
        seconds, gigabytes = measure(command, lambda: scratch.append(scratch_bytes(self._out)))
        self._note_written()
        shutil.rmtree(self._out)
        print(
            f"\ntuples: {seconds:.1f} s, {max(scratch) / 1e6:,.0f} MB of scratch, {self._written / 1e6:,.0f} MB written"
        )
        _target("times the output in scratch", max(scratch) / self._written, at_most=3)
        _target("GB", gigabytes, at_most=0.7)

    def sweep(self) -> None:
        """Looks for a size at which a build turns slow. Start-up would hide one, so it is taken off each time."""
        startup = self._sized(100, 0).seconds
        by_item = {f"{size:,} B": (size, _SIZES_INPUT * self._share) for size in _ITEM_SIZES}
        by_input = {f"{size * self._share / 1e9:g} GB": (_INPUTS_ITEM, size * self._share) for size in _INPUTS}
        whole = _SIZES_INPUT * self._share
        by_room = {f"{room:.0%}": (_INPUTS_ITEM, whole, int(room * whole)) for room in (2, 1, 0.75, 0.5, 0.25, 0)}
        sweeps: dict[str, Mapping[str, Any]] = {"item size": by_item, "input size": by_input, "page cache": by_room}
        for title, cases in sweeps.items():
            rows, costs, memory = [[title, "s", "s a GB written", "peak GB"]], [], []
            for name, case in cases.items():
                seconds, gigabytes = self._sized(*case)
                costs.append(max(seconds - startup, 0.05) / self._written * 1e9)
                memory.append(gigabytes)
                rows.append([f"  {name}", f"{seconds:.1f}", f"{costs[-1]:.2f}", f"{gigabytes:.2f}"])
            print("\n" + table(rows), flush=True)
            step = max(after / before for before, after in itertools.pairwise(costs))
            _target("times the time for a byte, at the worst step", step, at_most=2)
            _target("GB", max(memory), at_most=_MEMORY)

    def _sized(self, item_bytes: int, input_bytes: float, room: int | None = None) -> Reading:
        """With `room`, the build takes the page cache to hold only so many bytes of values."""
        with tempfile.TemporaryDirectory(dir=self._folder) as data:
            workloads.sized(Path(data), item_bytes, input_bytes)
            command = self._pairs(Path(data))
            if room is not None:
                command = [sys.executable, "-c", _WITH_ROOM.format(room), *command[3:]]
            readings: list[Reading] = []
            while len(readings) < self._runs and sum(each.seconds for each in readings) < _STEADY:
                readings.append(measure(command))
                self._note_written()
                shutil.rmtree(self._out)
        return min(readings)

    def repeats(self) -> None:
        """One pair over and over, which could make memory grow."""
        data, counts = self._data("text", 0.1), (300_000, 3_000_000)
        builds = {f"one pair {count:,} times": self._pairs(growth.repeated(data, count)) for count in counts}
        _target("GB", max(each.gigabytes for each in self._race("repeats", builds).values()), at_most=_MEMORY)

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
            self._in_format("video", data, workloads.video_as(data, form), 1.5)

    def sequences(self) -> None:
        data = self._data("sentences")
        ours = self._pairfold("sequences", "--input", data / "rows.tsv", "--sequences", 2)
        self._race("sequences", {"pairfold": ours, "loop": self._peer("loop", data)}, "SequenceExample")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of: {', '.join(SUITES)} (default: up to sweep)")
    parser.add_argument("--runs", type=int, default=5, help="of each command but the slow peers (default: 5)")
    parser.add_argument("--share", type=float, default=1.0, help="of the full size, for a quick look")
    parser.add_argument("--labels", type=Path, help="a TSV of id, id, label to use for video, such as the contest's")
    parser.add_argument("--folder", type=Path, help="where to work; all is removed after (default: the temporary one)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS[:1], help="(default: expert)")
    flags = parser.parse_args()
    if unknown := set(flags.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    compileall.compile_dir(ROOT / "beam_pipeline", quiet=1)  # as an install does; Python may be set not to
    with tempfile.TemporaryDirectory(prefix="pairfold-bench-", dir=flags.folder) as folder:
        if (free := shutil.disk_usage(folder).free) < _DISK * flags.share:
            parser.error(f"{_DISK * flags.share / 1e9:.0f} GB of disk are needed, and {folder} has {free / 1e9:.0f}")
        bench = Bench(Path(folder), flags.runs, flags.share, flags.labels, flags.peers)
        for suite in flags.suites or TARGETS:
            getattr(bench, suite)()


if __name__ == "__main__":
    main()
