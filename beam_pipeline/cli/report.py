"""`pairfold report`."""

import argparse
import importlib.util
from typing import Any

from beam_pipeline.cli import display
from beam_pipeline.cli.terminal import printable
from beam_pipeline.errors import UsageError
from beam_pipeline.runners import progress


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "report",
        help="write a dataset's statistics and an HTML page about it",
        description="Read a whole dataset, and write one self-contained HTML page about it.\n"
        "The statistics go beside the page, in TensorFlow Metadata's format: NAME.statistics.pbtxt.",
        epilog="example:\n  pairfold report out/pairs --output out/pairs.html",
    )
    parser.add_argument("folder", metavar="DIR", help="a dataset's folder or URL")
    parser.add_argument("--output", default="report.html", metavar="NAME.html", help="(default: report.html)")
    running = parser.add_argument_group("running", "--runner and any other Beam option are passed on.")
    running.add_argument("--workers", type=int, metavar="N", help="local processes (default: by cores and data size)")
    parser.set_defaults(command=_command, takes_beam_flags=True)


def _command(flags: argparse.Namespace) -> int:
    if importlib.util.find_spec("tfx_bsl") is None:
        raise UsageError(
            "report needs tfx-bsl, which has no build for Linux on ARM. Run it on an x86-64 machine; building and "
            "loading work here."
        )
    from beam_pipeline.report.build import build_report
    from beam_pipeline.runners.launch import Runner

    runner = Runner.of(flags.beam_flags, flags.workers)
    with display.shown() as listener, progress.listening(listener):
        written = build_report(flags.folder, flags.output, runner)
    print(printable(f"Wrote {written.page} and {written.statistics}."))
    return 0
