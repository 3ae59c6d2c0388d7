"""`pairfold commit`."""

import argparse
from typing import Any


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "commit",
        help="publish a finished build whose commit failed",
        description="Publish the files of a build that finished but was not committed, without building again.\n"
        "That happens when a store fails at the last moment, or when contact with a cluster's job is lost.",
        epilog="example:\n  pairfold commit s3://my-bucket/pairs",
    )
    parser.add_argument("folder", metavar="DIR", help="the build's --output, or the run's folder that its error names")
    parser.add_argument("--overwrite", action="store_true", help="replace a dataset that is there; other files stay")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.set_defaults(command=_command)


def _command(flags: argparse.Namespace) -> int:
    from beam_pipeline.cli.building import print_summary
    from beam_pipeline.dataset.publish import commit_later

    path, manifest = commit_later(flags.folder, flags.overwrite)
    print_summary(manifest, path, flags.json)
    return 0
