"""Runs the parsing cases of schema/cases.jsonl, whose answers are TensorFlow 2.21's.

A line has a `name`, an `op` (one of the four parse functions), `records` in base64, the schemas as
`{key: {"type": class name, **arguments}}`, and either `expect` or `error`. A float is its bit
pattern, and a string is base64. `tensorflow_differs` marks valid records that TensorFlow misreads,
for which the answer is its own on the records as protobuf rewrites them, and inconsistent records
that it accepts, which we refuse.
"""

import base64
import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import tfrio

Json = dict[str, Any]

_LINES = (Path(__file__).parent / "schema" / "cases.jsonl").read_text().splitlines()
CASES = {case["name"]: case for case in map(json.loads, _LINES)}

# TensorFlow refuses to read an Int64List as int32. We convert it.
CASES["schema/unsupported-dtype"] |= {
    "error": False,
    "expect": {"i": {"kind": "dense", "dtype": "int32", "shape": [1], "values": [1]}},
}

SEQUENCE_OUTPUTS = {
    "parse_sequence_example": ("context", "sequences", "lengths"),
    "parse_single_sequence_example": ("context", "sequences"),
}


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


def decode_default(value: Any, dtype: str) -> Any:
    """Turn a case's default_value into Python ints, floats or bytes."""
    if isinstance(value, list):
        return [decode_default(item, dtype) for item in value]
    if dtype == "float32":
        return struct.unpack("<f", struct.pack("<I", value))[0]
    return base64.b64decode(value) if dtype == "string" else value


def build_feature(spec: Json) -> Any:
    arguments = dict(spec)
    feature_class = getattr(tfrio, arguments.pop("type"))
    if "default_value" in spec:
        arguments["default_value"] = decode_default(spec["default_value"], spec["dtype"])
    if "partitions" in spec:
        arguments["partitions"] = [
            getattr(feature_class, part["type"])(part["key"] if "key" in part else part["length"])
            for part in spec["partitions"]
        ]
    return feature_class(**arguments)


def call(case: Json) -> Any:
    """Make the call that a case describes and return the raw result."""
    records = [base64.b64decode(record) for record in case["records"]]
    serialized: Any = records
    if case["op"].startswith("parse_single"):
        (serialized,) = records
    schemas = {
        argument: {key: build_feature(spec) for key, spec in case[argument].items()}
        for argument in ("features", "context_features", "sequence_features")
        if argument in case
    }
    return getattr(tfrio, case["op"])(serialized, **schemas)


def describe_array(value: Any) -> Json:
    # Left to itself, NumPy makes bytes fixed-width and drops trailing NULs.
    array = np.array(value, dtype=object) if isinstance(value, bytes) else np.asarray(value)
    flat = array.ravel()
    dtype = array.dtype.name
    values: list[Any]
    if dtype == "object":
        if not all(isinstance(item, bytes) for item in flat):
            raise TypeError("an object array holds something other than bytes")
        dtype, values = "string", [to_base64(item) for item in flat]
    elif dtype == "float32":
        values = flat.astype(np.float32).view(np.uint32).tolist()
    else:
        values = flat.tolist()
    return {"dtype": dtype, "shape": list(array.shape), "values": values}


def describe_tensor(value: Any) -> Json:
    if hasattr(value, "nested_row_splits"):
        return {
            "kind": "ragged",
            "flat_values": describe_array(value.flat_values),
            "nested_row_splits": [describe_array(splits) for splits in value.nested_row_splits],
        }
    if hasattr(value, "dense_shape"):
        return {
            "kind": "sparse",
            "indices": describe_array(value.indices),
            "values": describe_array(value.values),
            "dense_shape": describe_array(value.dense_shape),
        }
    return {"kind": "dense", **describe_array(value)}


def describe_tensors(tensors: Mapping[str, Any]) -> Json:
    return {key: describe_tensor(tensors[key]) for key in sorted(tensors)}


def describe_result(op: str, result: Any) -> Json:
    """Put a parse function's result in the form of a case's "expect"."""
    if op not in SEQUENCE_OUTPUTS:
        return describe_tensors(result)
    parts = zip(SEQUENCE_OUTPUTS[op], result, strict=True)
    return {name: describe_tensors(part) for name, part in parts}


def check(case: Json) -> None:
    if case.get("error"):
        with pytest.raises(ValueError):
            call(case)
    else:
        assert describe_result(case["op"], call(case)) == case["expect"], case["name"]
