"""`tfrio index`: an index in DALI's format for each file."""

from __future__ import annotations

import argparse

from tfrio._cli import arguments
from tfrio._cli.progress import each_file
from tfrio._cli.text import say, say_json
from tfrio._files.index import build_index
from tfrio._files.paths import resolve


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a file, folder, pattern, name@N or URL"
    )
    parser.add_argument(
        "-o", "--output", metavar="INDEX", help="where the index of one file goes (PATH.index)"
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    files = resolve(args.paths)
    if args.output and len(files) > 1:
        raise arguments.UsageError(f"--output takes one file, but there are {len(files)}")
    written = [
        {"path": file.name, "index": build_index(file, args.output)}
        for file in each_file("indexing", files)
    ]
    if args.json:
        say_json({"files": written})
    else:
        for entry in written:
            say(entry["index"])
    return 0
