"""The class that Spark asks for a schema, a reader and a writer."""

from __future__ import annotations

import inspect
import re
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import ArrayType, BinaryType, StructField, StructType

from tfrio._arrow import infer_schema
from tfrio.spark._options import Options
from tfrio.spark._reading import Reader
from tfrio.spark._writing import Writer

# Spark makes a table's path a URI. One with a user or a query may hold a secret, and is not stored.
_TABLE_PATH = re.compile(r"\w+:/[^@?]*")
_TABLE_OPTIONS = ("path", "compression", "recordtype", "maxpartitionbytes")


class TFRecordSource(DataSource):
    # Spark calls `schema` only when it was given none, and then pickles this object for `reader`.
    _inferred = False

    @classmethod
    def name(cls) -> str:
        return "tfrio"

    def schema(self) -> StructType:
        options = Options(self.options)
        if options.record_type == "ByteArray":
            schema = StructType([StructField("byteArray", BinaryType())])
        elif not (schema := from_arrow_schema(infer_schema(options.files(), options.infer_limit))):
            raise ValueError("found no keys in the files to infer a schema from; give one")
        self._inferred = True
        # Of a table, Spark gives a reader the stored schema but no options, so they go in there.
        given = {name.lower(): value for name, value in self.options.items()}
        if _TABLE_PATH.fullmatch(given.get("path", "")) and not options.storage_options:
            schema[0].metadata = {"tfrio": {n: given[n] for n in _TABLE_OPTIONS if n in given}}
        return schema

    def reader(self, schema: StructType) -> Reader:
        stored = {} if self.options or not schema else schema[0].metadata.get("tfrio", {})
        options = Options(self.options or stored)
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
