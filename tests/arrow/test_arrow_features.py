"""Tables by specs, in both directions, and the cells of pandas frames."""

import datetime
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tfrio
import tfrio.arrow
from support import require
from tfrio import FixedLenFeature, RaggedFeature, RawFeature, ShapedFeature, VarLenFeature
from tfrio._survey import survey


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def stored(path):
    return [{k: v.tolist() for k, v in example.items()} for example in tfrio.read_examples(path)]


def rows_of(path, features):
    table = tfrio.arrow.read(path, features).read_all()
    table.validate(full=True)
    return table.to_pylist()


def test_specs_keep_wide_values_whole_and_leave_nulls_out(path):
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5, 6)
    table = pa.table(
        {
            "x": [0.1, None],
            "xs": [None, [0.2, 1e300]],
            "hash": pa.array([2**64 - 1, None], pa.uint64()),
            "at": [None, moment],
            "days": [[datetime.date(1970, 1, 3)], []],
            "plain": ["a", None],
        }
    )
    features = {
        "x": RawFeature([], "float64"),
        "xs": RawFeature([-1], "float64"),
        "hash": RawFeature([], "uint64"),
        "at": FixedLenFeature([], "int64"),
        "days": VarLenFeature("int32"),
    }
    assert tfrio.arrow.write(table, path, features=features) == 2
    assert [sorted(row) for row in stored(path)] == [
        ["days", "hash", "plain", "x"],
        ["at", "days", "xs"],
    ]
    assert rows_of(path, features) == [
        {"x": 0.1, "xs": None, "hash": 2**64 - 1, "at": None, "days": [2]},
        {"x": None, "xs": [0.2, 1e300], "hash": None, "at": 1577934245000006, "days": []},
    ]


BY_LENGTHS = RaggedFeature("int64", partitions=[RaggedFeature.RowLengths("n")])
COLUMNS = [
    (FixedLenFeature([], "string"), ["a", None, "é\0"]),
    (FixedLenFeature([], "float32", 0), [1, None, 3]),
    (FixedLenFeature([2, 1], "int8"), [[[1], [2]], None, [[3], [4]]]),
    (VarLenFeature("string"), [["a"], None, [], ["b", "c"]]),
    (VarLenFeature("int64"), [None, None]),
    (RawFeature([2], "int16"), [bytes(4), None, b"abcd"]),
    (RawFeature([-1, 2], "bool"), [[[True, False]], None, [[True, True]] * 2]),
    (ShapedFeature("string"), [[["a"]], None, [["b", "c"]] * 2]),
    (ShapedFeature("int16", raw=True), [[[1, 2]], None, [[3, 4]]]),
    (BY_LENGTHS, [[[1], [], [2, 3]], None, [], [[4]]]),
]


@pytest.mark.parametrize(("spec", "rows"), COLUMNS, ids=range(len(COLUMNS)))
def test_a_column_is_stored_as_each_of_its_values_would_be(path, spec, rows):
    features = {"a": spec}
    for part in (slice(None), slice(1, None), slice(1), slice(1, 2)):
        tfrio.arrow.write(pa.table({"a": rows})[part], path, features=features)
        assert list(tfrio.read_records(path)) == [
            tfrio.encode_example({"a": row}, None if row is None else features)
            for row in rows[part]
        ]


@pytest.mark.parametrize(
    ("features", "error", "reason"),
    [
        ({"a": FixedLenFeature([], "uint8")}, ValueError, "record 9001: feature 'a': 300 does not"),
        ({"a": FixedLenFeature([], "string")}, TypeError, "record 1: feature 'a': expected string"),
        ({"c": FixedLenFeature([], "int64")}, ValueError, "names 'c', but the columns are"),
        ({"a": RaggedFeature("int64", "b")}, ValueError, "'b' is both a column and the key"),
    ],
)
def test_what_does_not_fit_its_spec_writes_nothing(path, features, error, reason):
    column = [None, *[1] * 9000, 300]
    with pytest.raises(error, match=reason):
        tfrio.arrow.write(pa.table({"a": column, "b": column}), path, features=features)
    assert not path.exists()


def test_an_integer_spec_takes_only_floats_that_are_exact_integers(path):
    features = {"a": FixedLenFeature([], "int64")}
    tfrio.arrow.write(pd.DataFrame({"a": [123456789, None]}), path, features=features)
    assert stored(path) == [{"a": [123456789]}, {}]
    for value in (0.5, 2.0**53, np.inf):
        with pytest.raises(TypeError, match="found float64"):
            tfrio.arrow.write(pa.table({"a": [value]}), path, features=features)


def test_a_float_spec_takes_no_timestamp(path):
    table = pa.table({"a": pa.array([1700000001], pa.timestamp("s"))})
    with pytest.raises(TypeError, match="give it an int64 spec"):
        tfrio.arrow.write(table, path, features={"a": FixedLenFeature([], "float32")})


def test_an_empty_cell_does_not_make_floats_of_integers(path):
    tfrio.arrow.write(pd.DataFrame({"a": [np.array([]), np.array([123456789])]}), path)
    assert repr(stored(path)) == "[{'a': []}, {'a': [123456789]}]"


def test_a_nested_schema_is_a_struct(path):
    features = {"a": {"b": {"c": FixedLenFeature([], "int64")}}}
    table = pa.table({"a": [{"b": {"c": 1}, "d": "x"}, None, {"b": None, "d": "y"}]})
    tfrio.arrow.write(table, path, features=features)
    assert stored(path) == [{"a/b/c": [1], "a/d": [b"x"]}, {}, {"a/d": [b"y"]}]
    assert rows_of(path, features) == [{"a": {"b": {"c": c}}} for c in (1, None, None)]


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list])
def test_a_list_of_structs_is_a_list_for_each_field(path, kind):
    type = kind(
        pa.struct({"label": pa.int64(), "box": pa.struct({"x": pa.float32()}), "note": pa.string()})
    )
    rows = [
        [{"label": n, "box": {"x": n / 2}, "note": "a"} for n in row] for row in [[9], [1, 2], []]
    ]
    features = {"a": {"label": RaggedFeature("int64"), "box": {"x": VarLenFeature("float32")}}}
    tfrio.arrow.write(pa.table({"a": pa.array([*rows, None], type)})[1:], path, features=features)
    assert stored(path) == [
        {"a/label": [1, 2], "a/box/x": [0.5, 1], "a/note": [b"a", b"a"]},
        {"a/label": [], "a/box/x": [], "a/note": []},
        {},
    ]


@pytest.mark.parametrize(
    ("spec", "steps"),
    [
        (tfrio.FixedLenSequenceFeature([], "int64"), [1, 2, 3]),
        (tfrio.FixedLenSequenceFeature([2], "float32"), [[1, 2], [3, 4]]),
        (VarLenFeature("string"), [["a"], [], ["b", "c"]]),
        (RawFeature([2], "float64"), [[0.1, 2], [3, 4]]),
    ],
)
def test_feature_lists_are_written_by_the_specs_that_read_them(path, spec, steps):
    lists = {"steps": spec}
    table = pa.table({"id": [1, 2, 3], "steps": [steps, None, steps[:1]]})
    tfrio.arrow.write(table, path, sequence_features=lists)
    records = list(tfrio.read_records(path))
    assert records[::2] == [
        tfrio.encode_sequence_example({"id": n}, {"steps": row}, sequence_features=lists)
        for n, row in [(1, steps), (3, steps[:1])]
    ]
    back = tfrio.arrow.read(path, pa.schema({"id": pa.int64()}), sequence_features=lists).read_all()
    assert back["steps"][1].as_py() is None
    tfrio.arrow.write(back, path, sequence_features=lists)
    assert list(tfrio.read_records(path)) == records


class Celsius(pa.ExtensionType):
    def __init__(self, storage):
        super().__init__(storage, "test.celsius")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(storage)


@pytest.mark.parametrize(
    ("values", "features"),
    [
        ([1.5, None], None),
        ([[1, 2], []], None),
        ([[[1], [2]], [[3], [4]]], {"a": FixedLenFeature([2, 1], "int64")}),
        ([{"b": "x"}, None], {"a": {"b": FixedLenFeature([], "string")}}),
    ],
)
def test_an_extension_is_written_as_its_storage(tmp_path, values, features):
    plain = pa.array(values)
    for name, array in [("a", plain), ("b", Celsius(plain.type).wrap_array(plain))]:
        tfrio.arrow.write(pa.table({"a": array}), tmp_path / name, features=features)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_period_is_a_count_only_by_a_spec(path):
    frame = pd.DataFrame({"a": [pd.Period("1970-03")]})
    tfrio.arrow.write(frame, path, features={"a": FixedLenFeature([], "int64")})
    assert stored(path) == [{"a": [2]}]


@pytest.mark.parametrize("values", [[123456789, None], [1700000060.25, 1700000061.5]])
def test_ids_and_times_are_rounded_only_by_a_spec(path, values):
    with pytest.raises(ValueError, match="float32"):
        tfrio.arrow.write(pd.DataFrame({"a": values}), path)
    assert not path.exists()
    tfrio.arrow.write(
        pd.DataFrame({"a": values}), path, features={"a": FixedLenFeature([], "float32")}
    )
    assert stored(path)[0] == {"a": [np.float32(values[0])]}


@pytest.mark.parametrize("spec", [ShapedFeature("int64"), ShapedFeature("uint8", raw=True)])
def test_an_inferred_tensor_is_its_values_and_its_shape(path, spec):
    with tfrio.TFRecordWriter(path, features={"a": spec}) as writer:
        writer.write_batch({"a": [[[1, 2]], [[3], [4], [5]]]})
    records, features = list(tfrio.read_records(path)), tfrio.infer_features(path)
    assert features == {"a": spec}
    table = tfrio.arrow.read(path, features).read_all()
    assert table.to_pydict() == {"a": [[1, 2], [3, 4, 5]], "a_shape": [[1, 2], [3, 1]]}
    tfrio.arrow.write(table, path, features=features)
    assert list(tfrio.read_records(path)) == records


def test_a_tensor_column_keeps_its_shape(path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(6).reshape(1, 2, 3))
    tfrio.arrow.write(pa.table({"a": tensors}), path, features={"a": ShapedFeature("int64")})
    assert stored(path) == [{"a": list(range(6)), "a_shape": [2, 3]}]


@pytest.mark.parametrize("shape", [(None, None, 3), (2, None, 3), (None, 2, None, 3)])
def test_images_are_their_pixels(path, shape):
    require("PIL")
    features = {"a": tfrio.ImageFeature(shape)}
    images = [np.arange(6 * n, dtype=np.uint8).reshape(2, n, 3) for n in (4, 5)]
    cells = [image if len(shape) == 3 else np.stack([image] * 2) for image in images]
    tfrio.arrow.write(pd.DataFrame({"a": [cells[0], None, cells[1]]}), path, features=features)
    records = list(tfrio.read_records(path))
    assert rows_of(path, features) == [
        {"a": a} for a in (cells[0].tolist(), None, cells[1].tolist())
    ]
    tfrio.arrow.write(tfrio.arrow.read(path, features).read_all(), path, features=features)
    assert list(tfrio.read_records(path)) == records


@pytest.mark.parametrize("cell", [np.array, list, tuple, lambda row: np.array([row], "f")])
def test_nan_is_a_value_in_a_cell_and_a_null_as_a_cell(path, cell):
    frame = pd.DataFrame(
        {"a": [np.nan, cell([1, np.nan]), None, cell([np.nan])]}, index=[3, 1, 1, 0]
    )
    tfrio.arrow.write(frame, path)
    assert repr(stored(path)) == "[{}, {'a': [1.0, nan]}, {}, {'a': [nan]}]"
    assert frame["a"].dtype == object


def test_a_matrix_cell_is_flat_unless_a_spec_keeps_its_shape(path):
    grid = np.arange(6).reshape(2, 3)
    frame = pd.DataFrame({"a": [grid.T, grid[:1]], "words": [np.array([["x"], ["y"]]), None]})
    tfrio.arrow.write(frame, path)
    assert stored(path) == [{"a": [0, 3, 1, 4, 2, 5], "words": [b"x", b"y"]}, {"a": [0, 1, 2]}]
    features = {"a": ShapedFeature("int64"), "words": ShapedFeature("string")}
    tfrio.arrow.write(frame, path, features=features)
    assert [row["a_shape"] for row in stored(path)] == [[3, 2], [1, 3]]
    assert stored(path)[0]["words_shape"] == [2, 1]


def test_categories_read_back_by_their_own_schema(path):
    frame = pd.DataFrame({"word": ["us", None, "de"], "number": [7, 7, 9]}).astype("category")
    lists = pa.array([["a"], None, ["b", "a"]], pa.list_(pa.dictionary(pa.int8(), pa.string())))
    table = pa.Table.from_pandas(frame).append_column("lists", lists)
    tfrio.arrow.write(table, path)
    back = tfrio.arrow.read(path, table.schema, batch_size=2).read_all()
    assert (back.schema, back.to_pylist()) == (table.schema, table.to_pylist())
    ordered = pa.schema({"word": pa.dictionary(pa.int8(), pa.string(), ordered=True)})
    assert not tfrio.arrow.read(path, ordered).read_all()["word"].type.ordered


def test_inference_compiles_few_schemas_however_the_keys_vary(monkeypatch):
    file = io.BytesIO()
    with tfrio.TFRecordWriter(file) as writer:
        for number in range(2000):
            writer.write_example({f"key {number}": 1})
    compiled, parts = [], survey.Survey.stored_keys
    monkeypatch.setattr(
        survey.Survey, "stored_keys", lambda self: compiled.append(1) or parts(self)
    )
    file.seek(0)
    assert len(tfrio.arrow.read(file, infer_limit=None).schema) == 2000
    assert len(compiled) < 20


def test_a_default_batch_stays_small_when_records_grow(path):
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"text": ["a"] * 100 + ["b" * 2**20] * 12})
    batches = list(tfrio.arrow.read(path, pa.schema({"text": pa.string()})))
    assert sum(map(len, batches)) == 112
    assert max(batch.nbytes for batch in batches) < 5 * 2**20


@pytest.mark.parametrize("shape_key", [None, "outer/size", "size"])
def test_a_nested_tensor_keeps_its_shape_through_a_table(tmp_path, shape_key):
    features = {"outer": {"x": tfrio.ShapedFeature("int64", shape_key=shape_key)}}
    with tfrio.TFRecordWriter(tmp_path / "a", features=features) as writer:
        writer.write_example({"outer": {"x": np.arange(6).reshape(2, 3)}})
    tfrio.arrow.write(tfrio.arrow.read(tmp_path / "a", features), tmp_path / "b", features=features)
    assert (tmp_path / "b").read_bytes() == (tmp_path / "a").read_bytes()
