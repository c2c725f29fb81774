"""The options of `tfrio convert`."""

from __future__ import annotations

import argparse
import codecs
import functools
import re
import sys
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import NamedTuple

from tfrio._cli.arguments import UsageError, whole_number
from tfrio._cli.text import say_table
from tfrio._storage import split_sharded

_DTYPES = {"int": "int64", "float": "float32", "str": "string", "bytes": "string"}


class ColumnType(NamedTuple):
    dtype: str
    # 1 for a list, and 2 for a list of lists.
    depth: int


def say_types(types: Mapping[str, ColumnType]) -> None:
    forms = ["", "list of ", "feature list of "]
    say_table((name, forms[depth] + dtype) for name, (dtype, depth) in types.items())


class Options(argparse.Namespace):
    """The command line, as `configure` describes it. None means that the data decides."""

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(**vars(args))
        self.types: dict[str, str] = dict(args.type)
        self.drop: set[str] = set(args.drop)
        name: str = args.destination
        self.prefix, count, self.extension = split_sharded(name) or (name, None, "")
        if count and args.shards not in (None, count):
            raise UsageError(f"{name} names {count} shards, but --shards another number")
        self.shards: int | None = args.shards or count
        if args.decimal and args.decimal == args.thousands:
            raise UsageError("--decimal and --thousands must differ")
        if args.seed is not None and not args.shuffle:
            raise UsageError("--seed needs --shuffle")

    def check_columns(self, names: Collection[str]) -> None:
        """Refuse options that name a column which is not among `names`."""
        for option, named in [("--type", self.types), ("--drop", self.drop)]:
            if unknown := set(named).difference(names):
                known = ", ".join(map(repr, names))[:2000]
                raise ValueError(f"{option} names {min(unknown)!r}, but the columns are {known}")


class Slice:
    """`A:B` as in Python, where each end may be a percentage."""

    def __init__(self, text: str) -> None:
        if not re.fullmatch(r"(-?\d+(%|\.\d+%)?)?:(-?\d+(%|\.\d+%)?)?", text):
            raise argparse.ArgumentTypeError(f"expected A:B, as in :1000 or 90%:, not {text!r}")
        self._ends = text.split(":")
        if any(abs(Fraction(end[:-1])) > 100 for end in self._ends if "%" in end):
            raise argparse.ArgumentTypeError(f"a percentage in {text!r} is over 100")

    def bounds(self, count: Callable[[], int]) -> tuple[int, int]:
        """Return the first record and the one after the last. Counting is left out if it can be."""
        total = count() if any("%" in end or "-" in end for end in self._ends) else sys.maxsize

        def position(end: str) -> int | None:
            if "%" in end:
                return round(total * (Fraction(end[:-1]) / 100 + end.startswith("-")))
            return int(end) if end else None

        return slice(*map(position, self._ends)).indices(total)[:2]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="IN", help="a file, pattern or URL, or - for standard input")
    add("destination", metavar="OUT", help="the file to write, or name@N for shards")
    add(
        "--from",
        dest="input_format",
        choices=["csv", "tsv", "jsonl", "parquet", "tfrecord"],
        type=str.lower,
        help="the input's format (default: found from its content and name)",
    )
    add(
        "--to",
        dest="output_format",
        choices=["tfrecord", "parquet", "jsonl"],
        type=str.lower,
        help="the output's format (default: by the extension of OUT, else tfrecord)",
    )
    add("--shards", type=_positive, metavar="N", help="write OUT-00000-of-0000N and so on")
    add(
        "--compression",
        choices=["none", "gzip", "zlib"],
        type=str.lower,
        help="how to compress the output (default: gzip if OUT ends in .gz)",
    )
    add(
        "--force",
        action="store_true",
        help="replace OUT even if it is named like the input, or the input has no rows",
    )
    _add_record_options(parser.add_argument_group("TFRecord to TFRecord"))
    _add_column_options(parser.add_argument_group("columns (each may be repeated)"))
    _add_text_options(parser.add_argument_group("CSV and TSV (default: found from the content)"))


def _add_record_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--shuffle", action="store_true", help="put the records in a random order")
    add("--seed", type=whole_number, metavar="N", help="which random order (default: 0)")
    add("--slice", type=Slice, metavar="A:B", help="keep these records, as in :1000 or 90%%:")


def _add_column_options(group: argparse._ArgumentGroup) -> None:
    add = functools.partial(group.add_argument, action="append", default=[])
    add(
        "--type",
        type=_column_type,
        metavar="COLUMN=DTYPE",
        help="store a column as int64, float32 or string",
    )
    add("--drop", metavar="COLUMN", help="leave a column or a key out")
    add("--null", type=str.strip, metavar="TEXT", help="take this text as no value, in any column")


def _add_text_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252; also for JSON Lines")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="what separates cells, or 'tab'")
    add("--quoting", choices=["double", "none"], help='whether " quotes cells')
    add("--header-line", type=_positive, metavar="N", help="the line of the column names, from 1")
    add("--names", type=_names, metavar="A,B,...", help="column names, for a file with no header")
    add(
        "--skip-line",
        type=_positive,
        action="append",
        metavar="N",
        help="leave out the row that starts on this line, such as units; may be repeated",
    )
    add(
        "--totals", choices=["skip", "keep"], help="what to do with totals and notes among the rows"
    )
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark: . or ,")
    add("--thousands", choices=[*",.' "], metavar="CHAR", help="the mark between thousands")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not {text!r}")
    return int(text)


def _column_type(text: str) -> tuple[str, str]:
    column, _, dtype = text.rpartition("=")
    dtype = _DTYPES.get(dtype.lower(), dtype.lower())
    if not column or dtype not in _DTYPES.values():
        raise argparse.ArgumentTypeError(
            f"expected COLUMN=int64, COLUMN=float32 or COLUMN=string, not {text!r}"
        )
    return column, dtype


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one ASCII character or 'tab', not {text!r}")
    return text


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a known text encoding") from None
    return codecs.lookup(text).name


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not all(names) or len(set(names)) < len(names):
        raise argparse.ArgumentTypeError(f"expected different names between commas, not {text!r}")
    return names
