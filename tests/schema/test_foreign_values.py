"""Values from other libraries that look storable and are not."""

import io

import numpy as np
import pytest

import tfrio
from support import frame, require

require("pyarrow", "polars", "pandas")

import pandas as pd  # noqa: E402
import polars as pl  # noqa: E402
import pyarrow as pa  # noqa: E402

pytestmark = pytest.mark.peer

LIST_COLUMNS = {
    "arrow": pa.array,
    "arrow large": lambda rows: pa.array(rows, pa.large_list(pa.int64())),
    "arrow fixed": lambda rows: pa.array(rows, pa.list_(pa.int64(), 2)),
    "arrow chunked": lambda rows: pa.chunked_array([rows[:1], rows[1:]]),
    "polars": pl.Series,
    "polars fixed": lambda rows: pl.Series(rows, dtype=pl.Array(pl.Int64, 2)),
    "pandas": lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
}


def written(column, features=None):
    buffer = io.BytesIO()
    with tfrio.TFRecordWriter(buffer, features=features) as writer:
        writer.write_batch({"a": column})
    return buffer.getvalue()


@pytest.mark.parametrize("features", [None, {"a": tfrio.FixedLenFeature([2], "float32")}])
@pytest.mark.parametrize("make", LIST_COLUMNS.values(), ids=LIST_COLUMNS)
def test_a_null_inside_a_list_is_refused(make, features):
    rows = [[2**40 + 1, 2], [3, 4]]
    assert written(make(rows), features) == written(rows, features)
    with pytest.raises((TypeError, ValueError), match=r"'a'.*None"):
        written(make([[2**40 + 1, 2], [3, None]]), features)


@pytest.mark.parametrize("make", [pa.array, pl.Series])
def test_a_null_deep_inside_is_refused(make):
    with pytest.raises(TypeError, match=r"'a'.*None"):
        tfrio.encode_sequence_example({}, {"a": make([[[1, 2]], [[3, None]]])})


@pytest.mark.parametrize("make", [pa.array, pl.Series])
def test_an_empty_list_is_no_null(make):
    rows = [np.array([1]), np.array([], np.int64)]
    assert written(make([[1], []])) == frame(*(tfrio.encode_example({"a": row}) for row in rows))


def test_a_file_is_refused_and_stays_usable(tmp_path):
    path = tmp_path / "image"
    path.write_bytes(b"pixels")
    with open(path, "rb") as file:
        with pytest.raises(TypeError, match=r"'a'.*BufferedReader"):
            tfrio.encode_example({"a": file})
        assert file.read() == b"pixels"


@pytest.mark.parametrize("dtype", ["O", [("a", "O")], [("a", "i8"), ("b", [("c", "O")])]], ids=str)
def test_an_array_that_holds_objects_is_not_bytes(dtype):
    with pytest.raises(TypeError):
        tfrio.crc32c(np.zeros(1, dtype))
    with tfrio.TFRecordWriter(io.BytesIO()) as writer, pytest.raises(TypeError):
        writer.write(np.zeros(1, dtype))


@pytest.mark.parametrize("buffer", [bytearray, memoryview])
def test_a_buffer_in_a_list_is_a_row_of_numbers_under_a_numeric_spec(buffer):
    features = {"x": tfrio.FixedLenFeature([1, 2], "uint8")}
    record = tfrio.encode_example({"x": [buffer(b"ab")]}, features)
    assert tfrio.decode_example(record)["x"].tolist() == [97, 98]
