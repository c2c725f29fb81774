"""The class that Spark asks for a schema, a reader and a writer."""

from __future__ import annotations

import inspect
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from tfrio._arguments import read_options
from tfrio._files.paths import resolve
from tfrio.arrow._decoding import schema_of
from tfrio.arrow._schema import inferred_columns
from tfrio.spark._options import Options
from tfrio.spark._reading import Reader
from tfrio.spark._writing import Writer


class TFRecordSource(DataSource):
    # Spark calls `schema` only when it was given none, and then pickles this object for `reader`.
    _inferred = False

    @classmethod
    def name(cls) -> str:
        return "tfrio"

    def schema(self) -> StructType:
        options = Options.parse(self.options)
        files = resolve(options.paths, options.storage_options)
        columns = inferred_columns(files, options.infer_limit, options.compression, read_options())
        if not columns:
            raise ValueError(f"found no keys in {options.paths} to infer a schema from; give one")
        self._inferred = True
        return from_arrow_schema(schema_of(columns))

    def reader(self, schema: StructType) -> Reader:
        return Reader(Options.parse(self.options), _arrow_schema(schema), self._inferred)

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        return Writer(Options.parse(self.options), _arrow_schema(schema), overwrite)


def _arrow_schema(schema: StructType) -> pa.Schema:
    """Return the schema that Spark's batches have, and that ours must match exactly."""
    # Later releases need a time zone for a timestamp, even though it is then refused.
    takes_zone = "timezone" in inspect.signature(to_arrow_schema).parameters
    zone: dict[str, Any] = {"timezone": "UTC"} if takes_zone else {}
    return to_arrow_schema(schema, **zone)
