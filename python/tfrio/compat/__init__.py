"""TensorFlow's record API on NumPy arrays: `import tfrio.compat as tf`.

It has the spellings of both TensorFlow 1 and 2. All is eager, but for what comes of the
placeholders, iterators and queues of TensorFlow 1, which `Session.run` computes.
"""

from tfrio import __version__ as __version__
from tfrio.compat import (
    _graph,
    app,
    compat,
    contrib,
    data,
    dtypes,
    errors,
    flags,
    gfile,
    image,
    io,
    logging,
    python_io,
    sparse,
    train,
)
from tfrio.compat._composite import RaggedTensor, SparseTensor
from tfrio.compat._coverage import module_getattr
from tfrio.compat._deferred import Placeholder as placeholder
from tfrio.compat._deferred import Session
from tfrio.compat._graph import Graph, GraphKeys, get_collection, group, reset_default_graph
from tfrio.compat._iterators import disable_eager_execution, enable_eager_execution
from tfrio.compat._ops import (
    cast,
    concat,
    constant,
    convert_to_tensor,
    ensure_shape,
    expand_dims,
    one_hot,
    py_func,
    py_function,
    reshape,
    shape,
    squeeze,
    stack,
    tile,
    to_float,
    to_int32,
    to_int64,
    transpose,
)
from tfrio.compat._ops import to_dense as sparse_tensor_to_dense
from tfrio.compat._queues import TFRecordReader
from tfrio.compat._tensor import Tensor, TensorShape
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
    decode_csv,
    decode_raw,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
    parse_tensor,
    read_file,
    serialize_tensor,
)
from tfrio.compat.logging import get_logger

__all__ = [
    "ConfigProto", "DType", "FixedLenFeature", "FixedLenSequenceFeature", "GPUOptions", "Graph",
    "GraphKeys", "InteractiveSession", "RaggedTensor", "Session", "SparseFeature", "SparseTensor",
    "TFRecordReader", "Tensor", "TensorShape", "VarLenFeature", "app", "bool", "cast", "compat",
    "complex64", "complex128", "concat", "constant", "contrib", "convert_to_tensor", "data",
    "decode_csv", "decode_raw", "device", "disable_eager_execution", "disable_v2_behavior",
    "dtypes", "enable_eager_execution", "ensure_shape", "errors", "expand_dims", "flags", "float16",
    "float32", "float64", "get_collection", "get_logger", "gfile", "global_variables_initializer",
    "group", "image", "initialize_all_variables", "initialize_local_variables", "int8", "int16",
    "int32", "int64", "io", "local_variables_initializer", "logging", "name_scope", "one_hot",
    "parse_example", "parse_single_example", "parse_single_sequence_example", "parse_tensor",
    "placeholder", "py_func", "py_function", "python_io", "read_file", "reset_default_graph",
    "reshape", "serialize_tensor", "shape", "sparse", "sparse_tensor_to_dense", "squeeze", "stack",
    "string", "tables_initializer", "tile", "to_float", "to_int32", "to_int64", "train",
    "transpose", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
__getattr__ = module_getattr("tf")

ConfigProto = GPUOptions = _graph.Settings
InteractiveSession = _graph.interactive_session
device = name_scope = _graph.scope
disable_v2_behavior = disable_eager_execution
# With no variables, an initializer is an empty group.
global_variables_initializer = local_variables_initializer = group
initialize_all_variables = initialize_local_variables = tables_initializer = group
