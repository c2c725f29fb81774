"""`tfrio count`: the number of records."""

from __future__ import annotations

import argparse

from tfrio import _core
from tfrio._arguments import read_options
from tfrio._cli import arguments
from tfrio._cli.progress import each_file
from tfrio._cli.text import say, say_json
from tfrio._files.segments import open_segments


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
    options = read_options(check_crc=not args.fast, max_record_size=args.max_record_size)
    counts = []
    for file in each_file("counting", arguments.input_files(args)):
        segments = open_segments([file], arguments.compression_type(args))
        counts.append((file.name, _core.count_records(segments, options)))
    total = sum(records for _, records in counts)
    if args.json:
        files = [{"path": path, "records": records} for path, records in counts]
        say_json({"records": total, "files": files})
    else:
        say(str(total))
    return 0
