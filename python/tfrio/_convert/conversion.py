"""Runs one conversion, from the choice of formats to the committed output."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import tfrio
from tfrio._arguments import import_extra
from tfrio._convert.formats import format_by_name, input_format
from tfrio._convert.settings import Settings, TableReader, Warn
from tfrio._files.paths import File, as_file, filesystem, resolve

if TYPE_CHECKING:
    import pyarrow as pa

_COMPRESSION_BY_SUFFIX = {".gz": "gzip", ".zz": "zlib", ".zlib": "zlib"}
_TEXT_OPTIONS = {"--encoding": "encoding"}
_DELIMITED_OPTIONS = {
    "--delimiter": "delimiter",
    "--quoting": "quoting",
    "--header-line": "header_line",
    "--names": "names",
    "--decimal": "decimal",
    "--thousands": "thousands",
}
_TABLE_OPTIONS = {"--type": "types", "--null": "null"}


class OptionError(ValueError):
    """The options do not fit the formats."""


@dataclass(frozen=True)
class Reporter:
    """Where a conversion tells of its schema, its doubts and its progress."""

    schema: Callable[[dict[str, str]], object]
    warn: Warn
    # Takes a description, a total and a unit, and gives a bar with `update`.
    progress: Callable[[str, int | None, str], AbstractContextManager[Any]]


class Conversion:
    def __init__(
        self, sources: Sequence[str], destination: str, settings: Settings, reporter: Reporter
    ) -> None:
        self._files = resolve(sources)
        self._destination = destination
        self._settings = settings
        self._reporter = reporter
        self._input = settings.input_format or input_format(self._files)
        self._output = settings.output_format or format_by_name(destination) or "tfrecord"
        suffix = os.path.splitext(destination)[1].lower()
        self._compression = settings.compression or _COMPRESSION_BY_SUFFIX.get(suffix)
        self._check_options()
        self._protect_inputs()

    def run(self) -> int:
        """Convert, and return the number of records."""
        if self._input == self._output:
            return self._copy_records()
        import_extra("pyarrow", "arrow")
        return self._import_table() if self._output == "tfrecord" else self._export_records()

    def _check_options(self) -> None:
        route = f"{self._input} to {self._output}"
        if self._output in ("csv", "tsv") or "tfrecord" not in (self._input, self._output):
            raise OptionError(
                f"cannot convert {route}: tables become tfrecord, and tfrecord becomes parquet, "
                "jsonl or tfrecord; --from and --to override the formats"
            )
        unused: dict[str, str] = {}
        if self._input not in ("csv", "tsv"):
            unused |= _DELIMITED_OPTIONS
        if self._input in ("parquet", "tfrecord"):
            unused |= _TEXT_OPTIONS
        if self._input == "tfrecord":
            unused |= _TABLE_OPTIONS
        if self._input == self._output:
            unused["--drop"] = "drop"
        if self._output != "tfrecord":
            unused["--shards"] = "shards"
            if self._compression == "zlib":
                raise OptionError(f"{self._output} cannot be compressed with zlib; use gzip")
        for option, field in unused.items():
            if getattr(self._settings, field):
                raise OptionError(f"{option} does not apply when converting {route}")

    def _protect_inputs(self) -> None:
        destination = _identity(as_file(self._destination))
        # Writing shards also removes those of an earlier run with another count.
        shard = re.compile(re.escape(destination) + r"-\d+-of-\d+")
        for file in self._files:
            source = _identity(file)
            if shard.fullmatch(source) if self._settings.shards else source == destination:
                raise OptionError(
                    f"writing {self._destination} would replace the input {file.name}; "
                    "choose another output"
                )

    @property
    def _record_options(self) -> str | None:
        return {"gzip": "GZIP", "zlib": "ZLIB"}.get(self._compression or "")

    def _copy_records(self) -> int:
        writer: tfrio.ShardedWriter | tfrio.TFRecordWriter
        if shards := self._settings.shards:
            writer = tfrio.ShardedWriter(self._destination, self._record_options, shards=shards)
        else:
            writer = tfrio.TFRecordWriter(self._destination, self._record_options, atomic=True)
        with writer, self._reporter.progress("converting", None, "records") as bar:
            for record in tfrio.read_records(self._files):
                writer.write(record)
                bar.update()
            return writer.records_written

    def _import_table(self) -> int:
        import pyarrow as pa

        from tfrio._convert.columns import Conformer

        reader = _table_reader(self._input, self._files, self._settings, self._reporter.warn)
        size = sum(file.size() for file in self._files)
        with self._reporter.progress("choosing types", size, "B") as bar:
            schema = reader.survey(bar.update)
        conformer = Conformer(schema, self._settings, self._reporter.warn)
        self._report_schema(schema)
        with self._reporter.progress("converting", size, "B") as bar:
            batches = (b for table in reader.tables(bar.update) for b in conformer.batches(table))
            return tfrio.arrow.write(
                pa.RecordBatchReader.from_batches(conformer.schema, batches),
                self._destination,
                self._record_options,
                shards=self._settings.shards,
            )

    def _export_records(self) -> int:
        from tfrio._convert.exporting import survey_records, write_json_lines, write_parquet

        with self._reporter.progress("choosing types", None, "records") as bar:
            schema, count = survey_records(self._files, self._settings, bar.update)
        self._report_schema(schema)

        def batches() -> Iterator[pa.RecordBatch]:
            with self._reporter.progress("converting", count, "records") as bar:
                for batch in tfrio.arrow.read(self._files, schema) if count else []:
                    yield batch
                    bar.update(batch.num_rows)

        if self._output == "parquet":
            write_parquet(batches(), schema, self._destination, self._compression)
        else:
            write_json_lines(batches(), self._destination, self._compression)
        return count

    def _report_schema(self, schema: pa.Schema) -> None:
        from tfrio._convert.columns import describe

        self._reporter.schema({field.name: describe(field.type) for field in schema})


def _table_reader(
    input_format: str, files: Sequence[File], settings: Settings, warn: Warn
) -> TableReader:
    from tfrio._convert.delimited import DelimitedReader
    from tfrio._convert.json_lines import JsonLinesReader
    from tfrio._convert.parquet import ParquetReader

    if input_format == "parquet":
        return ParquetReader(files, settings)
    if input_format == "jsonl":
        return JsonLinesReader(files, settings, warn)
    return DelimitedReader(files, "\t" if input_format == "tsv" else ",", settings, warn)


def _identity(file: File) -> str:
    """Return the same text for every spelling of a path or URL."""
    if file.is_local:
        return os.path.realpath(file.name)
    system, inner = filesystem(file.name, None)
    return str(system.unstrip_protocol(inner))
