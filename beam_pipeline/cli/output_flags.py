"""The flags of where a dataset goes and where its job runs."""

import argparse
import re

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(i?))?B?", re.IGNORECASE)


def _size(text: str) -> int:
    if not (found := _SIZE.fullmatch(text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 256MB or 1GiB")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " KMGT".index((found[2] or " ").upper()))


def add(parser: argparse.ArgumentParser, copies: bool = False) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--output", required=True, metavar="DIR", help="a folder, or an s3:// or gs:// URL")
    group.add_argument("--overwrite", action="store_true", help="replace a dataset that is there; other files stay")
    group.add_argument(
        "--max-rejected", default="0", metavar="N|N%", help="more rejected rows than this fail the run (default: 0)"
    )
    group.add_argument("--compression", choices=("none", "gzip"), default="none", help="(default: none)")
    group.add_argument("--shard-size", type=_size, default="256MB", metavar="SIZE", help="unpacked (default: 256MB)")
    layouts = "plain writes no links, for a zip, an upload or a mounted bucket"
    layouts += "; copies writes real files for each fold" if copies else ""
    group.add_argument(
        "--layout", choices=("parts", "plain", "copies")[: 2 + copies], help=f"{layouts} (default: parts)"
    )
    group.add_argument("--json", action="store_true", help="print the summary as JSON")
    running = parser.add_argument_group("running", "--runner and any other Beam option are passed on.")
    running.add_argument("--workers", type=int, metavar="N", help="local processes (default: by cores and input size)")
    parser.set_defaults(takes_beam_flags=True, layout="parts")
