"""`pairfold copy`."""

import argparse
from typing import Any

from beam_pipeline.cli import display
from beam_pipeline.cli.terminal import printable, size
from beam_pipeline.errors import DataError


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "copy",
        help="copy a dataset between disks and stores",
        description="Copy a dataset, and check every file's checksum on the way.\n"
        "The copy has no links, so it can be zipped or uploaded. It appears whole or not at all.",
        epilog="example:\n  pairfold copy out/pairs s3://my-bucket/pairs",
    )
    parser.add_argument("source", metavar="SRC", help="a dataset's folder or URL")
    parser.add_argument("destination", metavar="DST", help="a folder, or an s3:// or gs:// URL")
    parser.add_argument("--overwrite", action="store_true", help="replace a dataset that is there; other files stay")
    parser.set_defaults(command=_command)


def _command(flags: argparse.Namespace) -> int:
    from beam_pipeline.dataset.copy import copy_dataset

    def report(done: int, total: int) -> None:
        show("copying", done, "bytes", total)

    try:
        with display.shown() as show:
            manifest = copy_dataset(flags.source, flags.destination, flags.overwrite, report)
    except DataError as error:  # the publisher's advice is worded for a build
        raise DataError(str(error).replace("another --output", "another DST")) from error
    records, stored = (sum(getattr(file, name) for file in manifest.files) for name in ("records", "bytes"))
    amount = f"{size(stored)} in {len(manifest.files):,} files"
    print(printable(f"Copied {records:,} records to {flags.destination} ({amount}). Every checksum matches."))
    return 0
