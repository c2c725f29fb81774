"""`tf.data`: pipelines that start from record files."""

from types import SimpleNamespace

from tfrio.compat._coverage import module_getattr
from tfrio.compat._dataset import AUTOTUNE, Dataset, TFRecordDataset

experimental = SimpleNamespace(AUTOTUNE=AUTOTUNE)

__all__ = ["AUTOTUNE", "Dataset", "TFRecordDataset", "experimental"]
__getattr__ = module_getattr("tf.data", __all__)
