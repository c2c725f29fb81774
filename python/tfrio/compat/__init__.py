"""TensorFlow's record API on NumPy arrays: `import tfrio.compat as tf`.

It has the spellings of both TensorFlow 1 and 2, and always runs eagerly.
"""

from tfrio.compat import compat, data, dtypes, errors, gfile, io, python_io, sparse, train
from tfrio.compat._composite import RaggedTensor, SparseTensor
from tfrio.compat._coverage import module_getattr
from tfrio.compat._ops import cast, constant, convert_to_tensor, ensure_shape, reshape, shape, stack
from tfrio.compat._ops import to_dense as sparse_tensor_to_dense
from tfrio.compat._tensor import Tensor
from tfrio.compat.dtypes import (
    DType,
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tfrio.compat.io import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    SparseFeature,
    VarLenFeature,
    decode_raw,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
    parse_tensor,
    read_file,
    serialize_tensor,
)

__all__ = [
    "DType",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "RaggedTensor",
    "SparseFeature",
    "SparseTensor",
    "Tensor",
    "VarLenFeature",
    "bool",
    "cast",
    "compat",
    "complex64",
    "complex128",
    "constant",
    "convert_to_tensor",
    "data",
    "decode_raw",
    "dtypes",
    "enable_eager_execution",
    "ensure_shape",
    "errors",
    "float16",
    "float32",
    "float64",
    "gfile",
    "int8",
    "int16",
    "int32",
    "int64",
    "io",
    "parse_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "python_io",
    "read_file",
    "reshape",
    "serialize_tensor",
    "shape",
    "sparse",
    "sparse_tensor_to_dense",
    "stack",
    "string",
    "train",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
__getattr__ = module_getattr("tf", __all__)


def enable_eager_execution() -> None:
    """Do nothing: there is no other mode."""
