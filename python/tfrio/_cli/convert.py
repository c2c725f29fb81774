"""`tfrio convert`: tables to records, records to tables, and records to records."""

from __future__ import annotations

import argparse
import codecs
import functools
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields

from tfrio._cli.arguments import UsageError, standard_input
from tfrio._cli.text import counted, say, say_table, warn
from tfrio._convert.settings import Settings

_DTYPES = {
    "int64": "int64",
    "int": "int64",
    "float32": "float32",
    "float": "float32",
    "string": "string",
    "str": "string",
    "bytes": "string",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="IN", help="a file, pattern or URL, or - for standard input")
    add("destination", metavar="OUT", help="the file to write, or with --shards their prefix")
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
    _add_column_options(parser.add_argument_group("columns (each may be repeated)"))
    _add_text_options(parser.add_argument_group("CSV and TSV (default: found from the content)"))


def _add_column_options(group: argparse._ArgumentGroup) -> None:
    add = functools.partial(group.add_argument, action="append", default=[])
    add(
        "--type",
        dest="types",
        type=_column_type,
        metavar="COLUMN=DTYPE",
        help="store a column as int64, float32 or string",
    )
    add("--drop", metavar="COLUMN", help="leave a column out")
    add("--null", type=str.strip, metavar="TEXT", help="take this text as no value, in any column")


def _add_text_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252; also for JSON Lines")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="what separates cells, or 'tab'")
    add("--quoting", choices=["double", "none"], help='whether " quotes cells')
    add("--header-line", type=_positive, metavar="N", help="the line of the column names, from 1")
    add("--names", type=_names, metavar="A,B,...", help="column names, for a file with no header")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark: . or ,")
    add("--thousands", choices=[*",.' "], metavar="CHAR", help="the mark between thousands")


def run(args: argparse.Namespace) -> int:
    from tfrio._cli.progress import progress
    from tfrio._convert.conversion import Conversion, OptionError, Reporter

    if args.destination == "-":
        raise UsageError("the output must be a file, so that it appears only when it is complete")
    if args.decimal and args.decimal == args.thousands:
        raise UsageError("--decimal and --thousands must differ")
    args.types = dict(args.types)
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    reporter = Reporter(lambda schema: say_table(schema.items()), warn, progress)
    with ExitStack() as stack:
        sources = [stack.enter_context(_rereadable(source)) for source in args.sources]
        try:
            conversion = Conversion(sources, args.destination, settings, reporter)
        except OptionError as error:
            raise UsageError(str(error)) from None
        records = conversion.run()
    if not records:
        warn("the input has no rows, so the output is empty")
    shards = f" in {counted(args.shards, 'shard')}" if args.shards else ""
    say(f"wrote {counted(records, 'record')} to {args.destination}{shards}")
    return 0


@contextmanager
def _rereadable(source: str) -> Iterator[str]:
    """Copy a pipe to a temporary file, since the input is read more than once."""
    if source != "-" and not (os.path.exists(source) and stat.S_ISFIFO(os.stat(source).st_mode)):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="tfrio-") as folder, ExitStack() as stack:
        pipe = standard_input() if source == "-" else stack.enter_context(open(source, "rb"))
        path = os.path.join(folder, "stdin" if source == "-" else os.path.basename(source))
        with open(path, "wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield path


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not {text!r}")
    return int(text)


def _column_type(text: str) -> tuple[str, str]:
    column, _, dtype = text.rpartition("=")
    if not column or dtype.lower() not in _DTYPES:
        raise argparse.ArgumentTypeError(
            f"expected COLUMN=int64, COLUMN=float32 or COLUMN=string, not {text!r}"
        )
    return column, _DTYPES[dtype.lower()]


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
