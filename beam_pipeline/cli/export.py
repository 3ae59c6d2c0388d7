"""`pairfold export`."""

import argparse
import json
import os
from typing import Any

from beam_pipeline.cli.terminal import printable


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "export",
        help="write one fold as Parquet, for Hugging Face datasets",
        description="Write one fold as train-*.parquet, validation-*.parquet and test-*.parquet, with a dataset card.\n"
        "datasets.load_dataset(OUTPUT) opens the result.",
        epilog="example:\n  pairfold export out/pairs --fold 0 --output out/parquet",
    )
    parser.add_argument("folder", metavar="DIR", help="a dataset's folder or URL")
    parser.add_argument("--fold", default="0", metavar="FOLD", help="a position or a name (default: 0)")
    parser.add_argument("--output", required=True, metavar="OUTPUT", help="a folder on this machine")
    parser.add_argument("--only", type=_names, metavar="A,B", help="the features to write (default: all)")
    parser.add_argument("--overwrite", action="store_true", help="replace an export that is there; other files stay")
    parser.set_defaults(command=_command)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _command(flags: argparse.Namespace) -> int:
    from beam_pipeline.loading.export import export

    done = export(flags.folder, flags.fold, flags.output, flags.only, flags.overwrite)
    rows = ", ".join(f"{count:,} rows of {split}" for split, count in done.rows.items())
    lines = [f"Wrote {rows} to {flags.output}."]
    lines += [
        f"Left out the {count:,} records of {split}; pf.table reads them." for split, count in done.left_out.items()
    ]
    # Given a bare name, `datasets` would try its own builders, such as "parquet", before the folder.
    path = flags.output if os.sep in flags.output else os.path.join(os.curdir, flags.output)
    lines.append(f"Open it with: datasets.load_dataset({json.dumps(path, ensure_ascii=False)})")
    print(printable("\n".join(lines)))
    return 0
