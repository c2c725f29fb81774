"""`tfrio index`: an index for each file."""

from __future__ import annotations

import argparse

from tfrio._cli import arguments
from tfrio._cli.progress import tracked
from tfrio._cli.text import say, say_json
from tfrio._index import FileSet, write_index
from tfrio._storage import named_file, redacted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a file, folder, pattern, name@N or URL"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="INDEX",
        help="a folder for the indexes, or a name for the only one",
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    files = FileSet.of(args.paths, all_splits=True, from_shell=True)
    if args.output:
        output = named_file(args.output)
        if args.output.endswith("/"):
            output.make_folder()
        elif len(files.files) > 1 and output.kind() != "folder":
            raise arguments.UsageError(
                f"--output names the index of one file, but there are {len(files.files)}; "
                "end it with / for a folder"
            )
    with tracked("indexing", files) as files:
        written = [
            {"path": str(one.files[0]), "index": redacted(write_index(one, args.output))}
            for one in files.each()
        ]
    if args.json:
        say_json({"files": written})
    else:
        for entry in written:
            say(entry["index"])
    return 0
