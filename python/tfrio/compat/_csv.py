"""Splitting lines of text into typed fields."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio import ParseError
from tfrio._arrays import as_array
from tfrio.compat._deferred import Deferred, defer
from tfrio.compat._tensor import Tensor, convert


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    *,  # TensorFlow 1 and 2 have the rest in different orders.
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Any]:
    """Split the lines `records` at `field_delim`, and return a tensor for each column.

    Each of `record_defaults` gives a column's dtype and the value of a field that is empty or
    `na_value`; an empty default makes it required. `use_quote_delim` honours quotes,
    `select_cols` picks columns by number, and `name` is unused.

    Raises:
        InvalidArgumentError: A line does not fit the columns.
    """
    if isinstance(records, Deferred):
        settings = {"na_value": na_value, "select_cols": select_cols}
        columns = defer(
            decode_csv, records, record_defaults, field_delim, use_quote_delim, **settings
        )
        return [columns[number] for number in range(len(record_defaults))]
    lines, defaults = convert(records), [np.ravel(convert(value)) for value in record_defaults]
    rows = []
    for position, line in enumerate(lines.flat):
        try:
            fields = _fields(line, field_delim, use_quote_delim)
            if select_cols is not None:
                fields = [fields[number] for number in select_cols if number < len(fields)]
            if len(fields) != len(defaults):
                raise ValueError(f"expected {len(defaults)} fields, found {len(fields)}")
            rows.append([_value(*pair, na_value) for pair in zip(fields, defaults, strict=True)])
        except (ValueError, OverflowError, csv.Error) as error:
            _, path, number = lines._origins[position] if lines._origins else (b"", None, 0)
            raise ParseError(
                f"{path}: line {number + 1}: {error}" if path else str(error)
            ) from None
    return [
        np.array([row[number] for row in rows], default.dtype).reshape(lines.shape).view(Tensor)
        for number, default in enumerate(defaults)
    ]


def _fields(line: bytes, delimiter: str, quoted: bool) -> list[bytes]:
    if not (quoted and b'"' in line):
        return line.split(delimiter.encode())
    # Latin-1 takes any bytes through the csv module unchanged.
    (fields,) = csv.reader([line.decode("latin-1")], delimiter=delimiter, strict=True)
    return [field.encode("latin-1") for field in fields]


def _value(field: bytes, default: Any, na_value: str) -> Any:
    if field in (b"", na_value.encode()):
        if not default.size:
            raise ValueError("a field with no default is empty")
        return default[0]
    if default.dtype == object:
        return field
    if b"_" in field:  # Python would read 1_0 as 10.
        raise ValueError(f"{field!r} is not a number")
    if default.dtype.kind == "f":
        return np.array(float(field), default.dtype)
    return as_array(int(field), default.dtype)
