"""The arguments that several commands share."""

from __future__ import annotations

import argparse
import sys
from typing import BinaryIO

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE
from tfrio._errors import DamageHandler
from tfrio._index import FileSet


class UsageError(Exception):
    """The command line is at fault, rather than the data."""


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return min(int(text), sys.maxsize)


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a file, folder, pattern, name@N or URL, or - for standard input",
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input-compression",
        choices=["none", "gzip", "zlib"],
        type=str.lower,
        help="how the input is compressed (default: found from its content)",
    )
    parser.add_argument(
        "--max-record-size",
        type=whole_number,
        default=DEFAULT_MAX_RECORD_SIZE,
        metavar="BYTES",
        help="treat a longer record as damage (default: 2 GiB)",
    )


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return sys.stdin.buffer


def input_files(
    args: argparse.Namespace, on_missing: DamageHandler | None = None, *, all_splits: bool = False
) -> FileSet:
    """Return the files of `add_paths`, with the options of `add_reading`."""
    paths = [standard_input() if text == "-" else text for text in args.paths]
    compression = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}.get(args.input_compression)
    return FileSet.of(
        paths,
        compression,
        max_record_size=args.max_record_size,
        on_missing=on_missing,
        all_splits=all_splits,
        from_shell=True,
    )
