"""`tfrio count`: the number of records."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import Any

from tfrio._cli import arguments
from tfrio._cli.progress import progress
from tfrio._cli.text import say_json


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paths(parser)
    parser.add_argument(
        "--fast",
        action="store_true",
        help="leave checksums unchecked, so that large records need not be read",
    )
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    files = replace(arguments.input_files(args, all_splits=True), check_crc=not args.fast)
    counts: list[dict[str, Any]] = []
    # A bar in bytes would need every byte read, which --fast avoids.
    with progress("counting", len(files.files), "files") as bar:
        for one in files.each():
            counts.append({"path": str(one.files[0]), "records": one.count()})
            bar.update()
    total = sum(count["records"] for count in counts)
    say_json({"records": total, "files": counts} if args.json else total)
    return 0
