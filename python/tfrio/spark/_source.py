"""The class that Spark asks for a schema, a reader and a writer."""

from __future__ import annotations

import inspect
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import ArrayType, BinaryType, StructField, StructType

from tfrio._arrow import infer_columns
from tfrio._survey import Partitions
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
        options = Options(self.options)
        self._inferred = True
        if options.record_type == "ByteArray":
            return StructType([StructField("byteArray", BinaryType())])
        files = options.files()
        partitions = Partitions.find(options.paths, files.files)
        schema, _ = infer_columns(files, partitions, options.infer_limit)
        if not schema:
            raise ValueError("found no keys in the files to infer a schema from; give one")
        return from_arrow_schema(schema)

    def reader(self, schema: StructType) -> Reader:
        options = Options(self.options)
        return Reader(options, _arrow_schema(schema, options), self._inferred)

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        options = Options(self.options)
        for field in schema if options.record_type == "Example" else ():
            type = field.dataType
            if isinstance(type, ArrayType) and isinstance(type.elementType, ArrayType):
                raise TypeError(
                    f"column {field.name!r} is an array of arrays, which an Example cannot hold; "
                    'flatten it, or use option("recordType", "SequenceExample")'
                )
        return Writer(options, _arrow_schema(schema, options), overwrite)


def _arrow_schema(schema: StructType, options: Options) -> pa.Schema:
    """Return the schema that Spark's batches have, and that ours must match exactly."""
    if options.record_type == "ByteArray" and [f.dataType for f in schema] != [BinaryType()]:
        raise TypeError(f"ByteArray records need one binary column, not {schema.simpleString()}")
    for field in schema:
        if type(field.dataType).__name__ == "VectorUDT":
            raise TypeError(
                f"column {field.name!r} is an ML vector, which a record holds as an array; "
                "pyspark.ml.functions has vector_to_array, and array_to_vector for the way back"
            )
    # Later releases need a time zone for a timestamp, even though it is then refused.
    takes_zone = "timezone" in inspect.signature(to_arrow_schema).parameters
    zone: dict[str, Any] = {"timezone": "UTC"} if takes_zone else {}
    return to_arrow_schema(schema, **zone)
