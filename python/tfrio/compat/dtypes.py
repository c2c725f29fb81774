"""`tf.dtypes`: every type that NumPy has in common with TensorFlow."""

from tfrio.compat._coverage import module_getattr
from tfrio.compat._dtype import DType
from tfrio.compat._ops import cast

__all__ = [
    "DType", "bool", "cast", "complex64", "complex128", "float16", "float32", "float64", "int8",
    "int16", "int32", "int64", "string", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
__getattr__ = module_getattr("tf.dtypes")

bool = DType("bool")
complex64 = DType("complex64")
complex128 = DType("complex128")
float16 = DType("float16")
float32 = DType("float32")
float64 = DType("float64")
int8 = DType("int8")
int16 = DType("int16")
int32 = DType("int32")
int64 = DType("int64")
string = DType("string")
uint8 = DType("uint8")
uint16 = DType("uint16")
uint32 = DType("uint32")
uint64 = DType("uint64")
