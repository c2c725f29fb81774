"""Between records and Arrow batches, for `tfrio.arrow`, Spark and `tfrio convert`."""

from tfrio._arrow.reading import batch_reader
from tfrio._arrow.schema import infer_schema
from tfrio._arrow.table_encoder import TableEncoder
from tfrio._arrow.writing import batches_of, write_batches

__all__ = ["TableEncoder", "batch_reader", "batches_of", "infer_schema", "write_batches"]
