"""`tf.python_io`: the writer and reader of TensorFlow 1."""

from tfrio.compat._coverage import module_getattr
from tfrio.compat.io import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)

__all__ = ["TFRecordCompressionType", "TFRecordOptions", "TFRecordWriter", "tf_record_iterator"]
__getattr__ = module_getattr("tf.python_io")
