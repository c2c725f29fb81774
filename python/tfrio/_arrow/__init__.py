"""Between records and Arrow batches, for `tfrio.arrow`, Spark and `tfrio convert`."""

from tfrio._arrow.encoding import plain_array
from tfrio._arrow.reading import batch_reader, infer_columns, partition_array
from tfrio._arrow.table_encoder import TableEncoder
from tfrio._arrow.types import column_names
from tfrio._arrow.writing import batches_of, write_batches

__all__ = [
    "TableEncoder",
    "batch_reader",
    "batches_of",
    "column_names",
    "infer_columns",
    "partition_array",
    "plain_array",
    "write_batches",
]
