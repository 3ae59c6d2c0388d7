"""The `pairfold` command. Exit status: 0 done, 1 bad data or a failed run, 2 a wrong call."""

import argparse
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import beam_pipeline
from beam_pipeline.cli.startup import share_one_heap
from beam_pipeline.cli.streams import survive_closed_output
from beam_pipeline.cli.terminal import printable
from beam_pipeline.errors import PairfoldError, UsageError


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: object) -> None:
        settings = {"allow_abbrev": False, "formatter_class": argparse.RawDescriptionHelpFormatter, **settings}
        super().__init__(**settings)  # type: ignore[arg-type]

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def _parser() -> argparse.ArgumentParser:
    # Each has add(commands), which sets `command` to a function of the parsed flags that gives the exit status. They
    # import what is slow inside that function, so that --help and the small commands start at once.
    from beam_pipeline.cli import commit, copy, export, inspect, items, pairs, plan, recipes, report, verify

    parser = _Parser(
        prog="pairfold",
        description="Turn items, labelled pairs, text or arrays into cross-validation folds of TFRecords.",
        epilog="example:\n  pairfold pairs --items items.tfrecord --labels labels.tsv --output out/pairs",
    )
    parser.add_argument("--version", action="version", version=f"pairfold {beam_pipeline.__version__}")
    parser.set_defaults(takes_beam_flags=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (pairs, items, recipes, plan, inspect, verify, report, export, copy, commit):
        module.add(commands)
    return parser


def main(arguments: Sequence[str] | None = None, own_process: bool = False) -> int:
    try:
        parser = _parser()
        flags, others = parser.parse_known_args(arguments)
        if others and not flags.takes_beam_flags:
            parser.error(f"{others[0]} is unknown")
        flags.beam_flags, flags.own_process = others, own_process
        return flags.command(flags)
    except PairfoldError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        return _fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)


def _fail(message: str, status: int) -> int:
    if os.environ.get("PAIRFOLD_DEBUG"):
        logging.exception("the cause")
    print(f"error: {printable(message)}", file=sys.stderr)
    return status


def run() -> NoReturn:
    """The command as a process of its own. PAIRFOLD_DEBUG=1 shows the libraries' logs."""
    if os.environ.get("PAIRFOLD_DEBUG"):
        logging.basicConfig(level=logging.INFO)
    else:
        logging.disable()
        warnings.simplefilter("ignore")
        for name, value in (("GRPC_VERBOSITY", "NONE"), ("GLOG_minloglevel", "3"), ("TF_CPP_MIN_LOG_LEVEL", "3")):
            os.environ.setdefault(name, value)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    survive_closed_output()
    share_one_heap()
    status = main(own_process=True)
    try:
        sys.stdout.flush()
    except OSError as error:
        status = _fail(f"cannot write to standard output: {error.strerror}.", status or 1)
    sys.stderr.flush()
    os._exit(status)  # all is closed; unloading the libraries takes 0.7 s after a report, and 0.05 s after a build
