"""`tfrio convert`: tables to records, records to tables, and records to records.

Tables are read twice: first to choose each column's type from all of its values, then to write.
So memory does not grow with the table, and no late row changes a type.
"""

from __future__ import annotations

import argparse
import os
import shutil
import stat
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

from tfrio._arguments import import_extra
from tfrio._cli.arguments import UsageError, standard_input
from tfrio._cli.convert.delimited import DelimitedTable
from tfrio._cli.convert.destination import check_destination, check_not_expanded, open_writer
from tfrio._cli.convert.editing import edit
from tfrio._cli.convert.exporting import export
from tfrio._cli.convert.json_lines import JsonLinesTable
from tfrio._cli.convert.options import Options, configure, say_types
from tfrio._cli.convert.routes import choose_route
from tfrio._cli.progress import progress
from tfrio._cli.text import say, warn
from tfrio._index import FileSet
from tfrio._storage import File, redacted
from tfrio._survey import Partitions, counted

__all__ = ["configure", "run"]


def run(args: argparse.Namespace) -> int:
    options = Options(args)
    if options.destination == "-":
        raise UsageError("the output must be a file, so that it appears only when it is complete")
    check_not_expanded(options)
    with ExitStack() as cleanup:
        sources = [_rereadable(source, cleanup) for source in options.sources]
        files = FileSet.of(sources, from_shell=True)
        choose_route(files.files, options)
        check_destination(files.files, options)
        if "parquet" in (options.input_format, options.output_format):
            import_extra("pyarrow", "arrow")
        partitions = Partitions.find(sources, files.files)
        if options.input_format != "tfrecord":
            records = _import_table(files.files, partitions, options)
        else:
            route = edit if options.output_format == "tfrecord" else export
            records = route(files, partitions, options)
    if not records:
        warn(f"the {'slice' if options.slice else 'input'} has no rows, so the output is empty")
    shards = f" in {counted(options.shards, 'shard')}" if options.shards else ""
    say(f"wrote {counted(records, 'record')} to {redacted(options.destination)}{shards}")
    return 0


def _import_table(files: Sequence[File], partitions: Partitions, options: Options) -> int:
    table: ParquetTable | JsonLinesTable | DelimitedTable
    if options.input_format == "parquet":
        from tfrio._cli.convert.parquet import ParquetTable

        table = ParquetTable(files, partitions, options)
    else:
        reader = JsonLinesTable if options.input_format == "jsonl" else DelimitedTable
        table = reader(files, partitions, options)
    size = sum(file.size() for file in files)
    with progress("choosing types", size, "B") as bar:
        types = table.survey(bar.update)
    say_types(types)

    def advance(count: int) -> None:
        nonlocal size
        bar.update(count)
        if (size := size - count) < 0:
            raise ValueError("the input has grown since its types were chosen; convert a copy")

    with progress("converting", size, "B") as bar, open_writer(options) as writer:
        table.write(writer, advance)
    return writer.records_written


def _rereadable(source: str, cleanup: ExitStack) -> str:
    """Copy a pipe to a temporary file, since the input is read more than once."""
    if source != "-" and not (os.path.exists(source) and stat.S_ISFIFO(os.stat(source).st_mode)):
        return source
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tfrio-"))
    path = os.path.join(folder, "stdin" if source == "-" else os.path.basename(source))
    pipe = standard_input() if source == "-" else cleanup.enter_context(open(source, "rb"))  # noqa: SIM115
    with open(path, "wb") as copy:
        shutil.copyfileobj(pipe, copy)
    if not os.path.getsize(path):
        name = "standard input" if source == "-" else source
        raise ValueError(f"{name} is empty; did the command that feeds it fail?")
    return path
