"""`tf.sparse`."""

from tfrio.compat._composite import SparseTensor
from tfrio.compat._coverage import module_getattr
from tfrio.compat._ops import to_dense

__all__ = ["SparseTensor", "to_dense"]
__getattr__ = module_getattr("tf.sparse")
