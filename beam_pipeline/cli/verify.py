"""`pairfold verify`."""

import argparse
from typing import Any

from beam_pipeline.errors import DataError

_SHOWN = 20


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "verify",
        help="check a dataset against its manifest",
        description="Check every file, checksum, count and link of a dataset against its manifest.",
        epilog="example:\n  pairfold verify out/pairs",
    )
    parser.add_argument("folder", metavar="DIR", help="a dataset's folder or URL")
    parser.set_defaults(command=_command)


def _command(flags: argparse.Namespace) -> int:
    from beam_pipeline.dataset.verify import verify

    manifest, problems = verify(flags.folder)
    if problems:
        more = [f"and {len(problems) - _SHOWN:,} more"] if len(problems) > _SHOWN else []
        raise DataError("\n  ".join([f"{flags.folder} does not match its manifest:", *problems[:_SHOWN], *more]))
    records = sum(file.records for file in manifest.files)
    print(f"ok: {records:,} records in {len(manifest.files):,} files match the manifest.")
    return 0
