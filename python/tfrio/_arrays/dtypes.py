"""The many ways to name a dtype, and the one that the rest of the package uses."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

STRING: DType = np.dtype(object)
INT64: DType = np.dtype(np.int64)
FLOAT32: DType = np.dtype(np.float32)


def as_dtype(dtype: Any) -> DType:
    """Return the NumPy dtype that `dtype` names, which is `object` for strings."""
    # TensorFlow's dtypes, and others like them, go by their name.
    name = dtype if isinstance(dtype, (np.dtype, type)) else getattr(dtype, "name", dtype)
    if isinstance(name, str) and name == "string":
        return STRING
    unknown = f"{dtype!r} is not a dtype; use a NumPy dtype, its name, or 'string'"
    if not isinstance(name, (np.dtype, type, str)):
        raise TypeError(unknown)
    try:
        result = np.dtype(name)
    except (TypeError, SyntaxError):
        raise TypeError(unknown) from None
    if result.kind == "O" and isinstance(name, type) and name not in (object, np.object_):
        raise TypeError(unknown)
    if result.kind in "OSUT":
        return STRING
    if result.kind not in "biufc" or result.char in "gG":
        raise ValueError(f"a record cannot hold dtype {result}")
    return result


def list_dtype(dtype: Any) -> DType:
    """Return `dtype` as that of the values of an Int64List, a FloatList or a BytesList."""
    result = as_dtype(dtype)
    if result.kind == "c":
        raise ValueError(f"no list holds {result}; use RawFeature or ShapedFeature(raw=True)")
    return result if result.isnative else result.newbyteorder("=")


def raw_dtype(dtype: Any) -> DType:
    """Return `dtype` as that of numbers stored as their bytes."""
    result = as_dtype(dtype)
    if result == STRING:
        raise ValueError("raw bytes hold numbers, not strings; use FixedLenFeature([], 'string')")
    if not result.isnative:
        raise ValueError("raw features are little-endian; use decode_raw(little_endian=False)")
    return result


def dtype_name(dtype: DType) -> str:
    return "string" if dtype == STRING else dtype.name


def list_kind(dtype: DType) -> str:
    """Name the kind of list that holds values of `dtype`."""
    return {"O": "string", "f": "float32"}.get(dtype.kind, "int64")
