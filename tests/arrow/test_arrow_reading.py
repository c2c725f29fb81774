import io
import os

import numpy as np
import pyarrow as pa
import pytest

import tfrio
import tfrio.arrow
from support import frame, run_python
from tfrio import proto


@pytest.fixture
def file_of(tmp_path):
    def write(*records):
        path = tmp_path / "data.tfrecord"
        encoded = (tfrio.encode_example(r) if isinstance(r, dict) else r for r in records)
        path.write_bytes(frame(*encoded))
        return path

    return write


def table_of(*arguments, **options):
    table = tfrio.arrow.read(*arguments, **options).read_all()
    table.validate(full=True)
    return table


def test_inferred_columns_tell_missing_from_empty(file_of):
    path = file_of(
        {"id": 1, "name": b"a", "score": 0.5, "tags": [b"x", b"y"], "ids": np.array([], int)},
        {"id": 2, "ids": [3]},
    )
    table = table_of(path)
    assert table.schema == pa.schema(
        {
            "id": pa.int64(),
            "ids": pa.large_list(pa.int64()),
            "name": pa.large_binary(),
            "score": pa.float32(),
            "tags": pa.large_list(pa.large_binary()),
        }
    )
    assert table.to_pylist() == [
        {"id": 1, "ids": [], "name": b"a", "score": 0.5, "tags": [b"x", b"y"]},
        {"id": 2, "ids": [3], "name": None, "score": None, "tags": None},
    ]


def test_a_feature_with_no_kind_is_null(file_of):
    features = proto.Features(feature={"a": proto.Feature(), "b": proto.Feature()})
    blank = proto.Example(features=features).SerializeToString()
    assert table_of(file_of(blank, {"a": 1})).to_pydict() == {"a": [None, 1], "b": [None, None]}


def test_feature_lists_are_lists_of_lists(file_of):
    path = file_of(
        tfrio.encode_sequence_example({"id": 1}, {"steps": [[1, 2], [3, 4]], "words": [b"a"]}),
        tfrio.encode_sequence_example({"id": 2}, {"steps": []}),
        tfrio.encode_sequence_example({"id": 3}, {}),
    )
    expected = {"steps": [[[1, 2], [3, 4]], [], None], "words": [[[b"a"]], None, None]}
    assert table_of(path).to_pydict() == {"id": [1, 2, 3], **expected}
    specs = {
        "steps": tfrio.FixedLenSequenceFeature([2], "int16"),
        "words": tfrio.FixedLenSequenceFeature([], "string"),
    }
    table = table_of(path, sequence_features=specs)
    assert table.to_pydict() == expected
    assert table.schema.field("steps").type == pa.large_list(pa.list_(pa.int16(), 2))


def test_specs(file_of):
    pixels = np.arange(4, dtype=np.uint16)
    path = file_of(
        {"grid": [1, 2, 3, 4], "flag": 1, "ids": [7], "raw": pixels.tobytes(), "unread": 0},
        {"weight": 2.0, "text": "b"},
    )
    features = {
        "grid": tfrio.FixedLenFeature([2, 2], "int8"),
        "flag": tfrio.FixedLenFeature([], bool),
        "weight": tfrio.FixedLenFeature([], "float64", default_value=1.0),
        "text": tfrio.FixedLenFeature([], "string", default_value="?"),
        "ids": tfrio.VarLenFeature("int64"),
        "renamed": tfrio.RaggedFeature("int32", value_key="ids"),
        "raw": tfrio.RawFeature([2, 2], "uint16"),
    }
    assert table_of(path, features).to_pydict() == {
        "grid": [[[1, 2], [3, 4]], None],
        "flag": [True, None],
        "weight": [1.0, 2.0],
        "text": [b"?", b"b"],
        "ids": [[7], None],
        "renamed": [[7], None],
        "raw": [[[0, 1], [2, 3]], None],
    }
    flat = table_of(path, {"raw": tfrio.RawFeature([-1], "uint16")})
    assert flat.to_pydict() == {"raw": [[0, 1, 2, 3], None]}


def test_an_arrow_schema_is_met_exactly(file_of):
    path = file_of({"id": 1, "name": "é", "tags": ["a", "b"], "pair": ["x", "y"]}, {"id": 2})
    schema = pa.schema(
        [
            pa.field("id", pa.int32(), nullable=False),
            ("name", pa.string()),
            ("tags", pa.list_(pa.field("element", pa.string()))),
            ("pair", pa.list_(pa.binary(), 2)),
        ]
    )
    table = table_of(path, schema)
    assert table.schema == schema
    assert table.to_pylist() == [
        {"id": 1, "name": "é", "tags": ["a", "b"], "pair": [b"x", b"y"]},
        {"id": 2, "name": None, "tags": None, "pair": None},
    ]


def test_a_field_that_is_not_nullable_is_required(file_of):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    with pytest.raises(tfrio.ParseError, match="record 1: feature 'id'"):
        table_of(file_of({"id": 1}, {"other": 1}), schema)


@pytest.mark.parametrize("type", [pa.string(), pa.list_(pa.string()), pa.list_(pa.string(), 1)])
def test_text_that_is_not_utf8_is_located(file_of, type):
    path = file_of({"text": "a"}, {}, {"text": b"\xff"}, {"text": "b"})
    with pytest.raises(tfrio.ParseError, match="not UTF-8") as caught:
        table_of(path, pa.schema({"text": type}))
    assert (caught.value.record, caught.value.feature) == (2, "text")


@pytest.mark.parametrize(
    ("late", "name", "value"),
    [
        (tfrio.encode_example({"id": 0, "rare": 0.5}), "rare", 0.5),
        (tfrio.encode_example({"id": [1, 2]}), "id", [1, 2]),
        (tfrio.encode_sequence_example({"id": 0}, {"steps": [1]}), "steps", [[1]]),
    ],
    ids=["key", "length", "feature list"],
)
def test_what_the_sample_missed_is_never_dropped(file_of, late, name, value):
    path = file_of(*[{"id": 0}] * 1500, late)
    with pytest.raises(tfrio.ParseError, match="infer_limit=None") as caught:
        table_of(path)
    assert (caught.value.record, caught.value.feature) == (1500, name)
    assert table_of(path, infer_limit=None)[name][1500].as_py() == value


def test_the_sample_covers_its_limit_and_the_starts_of_later_files(tmp_path):
    plain, rare, later = (tfrio.encode_example({name: 1}) for name in ("id", "rare", "later"))
    (tmp_path / "a").write_bytes(frame(*[plain] * 999, rare, plain))
    (tmp_path / "b").write_bytes(frame(later))
    assert table_of(tmp_path).schema.names == ["id", "later", "rare"]


def test_a_key_of_two_kinds_is_named(file_of):
    with pytest.raises(tfrio.ParseError, match="record 300: feature 'a': holds float32, but int64"):
        tfrio.arrow.read(file_of(*[{"a": 1}] * 300, {"a": 0.5}), infer_limit=None)


def test_a_name_used_twice_can_be_renamed(file_of):
    path = file_of(tfrio.encode_sequence_example({"a": 1}, {"a": [2]}))
    with pytest.raises(ValueError, match="'a' is both a feature and a feature list"):
        tfrio.arrow.read(path)
    table = table_of(
        path,
        {"a": tfrio.FixedLenFeature([], "int64")},
        sequence_features={"steps": tfrio.RaggedFeature("int64", value_key="a")},
    )
    assert table.to_pylist() == [{"a": 1, "steps": [[2]]}]


@pytest.mark.parametrize("threads", [1, 3])
def test_batch_size(file_of, threads):
    path = file_of(*({"id": i} for i in range(5)))
    batches = tfrio.arrow.read([path, path], batch_size=4, threads=threads)
    assert [batch["id"].to_pylist() for batch in batches] == [[0, 1, 2, 3], [4, 0, 1, 2], [3, 4]]


def test_large_records_make_short_batches(file_of):
    batches = tfrio.arrow.read(file_of(*[{"image": bytes(1 << 20)}] * 7))
    assert [len(batch) for batch in batches] == [3, 3, 1]


def test_files_and_records_with_no_keys(file_of):
    assert table_of(file_of()).shape == (0, 0)
    assert table_of(file_of({}, {})).shape == (2, 0)


def test_damage_is_reported_once(file_of):
    path = file_of(*({"id": i} for i in range(3)))
    content = bytearray(path.read_bytes())
    content[15] ^= 1
    path.write_bytes(content)
    with pytest.raises(tfrio.DataLossError):
        table_of(path)
    damage = []
    assert table_of(path, on_damage=damage.append).to_pydict() == {"id": [1, 2]}
    assert len(damage) == 1


def test_a_stream_loses_no_record_to_the_sample():
    content = frame(tfrio.encode_example({"id": 1}))
    assert table_of(io.BytesIO(content)).to_pylist() == [{"id": 1}]
    read_end, write_end = os.pipe()
    os.write(write_end, content)
    os.close(write_end)
    with open(read_end, "rb") as pipe:
        with pytest.raises(ValueError, match="only once"):
            tfrio.arrow.read(pipe)
        assert table_of(pipe, pa.schema({"id": pa.int64()})).to_pylist() == [{"id": 1}]


@pytest.mark.parametrize(
    "features",
    [
        {"a": tfrio.RaggedFeature("int64", partitions=[tfrio.RaggedFeature.RowLengths("n")])},
        pa.schema({"a": pa.timestamp("s")}),
        pa.schema({"a": pa.list_(pa.list_(pa.int64()), 2)}),
    ],
)
def test_a_schema_with_no_column_is_refused_by_name(file_of, features):
    with pytest.raises(TypeError, match="'a'"):
        tfrio.arrow.read(file_of({"a": 1}), features)


def test_a_missing_extra_is_named():
    printed = run_python(
        """
        import sys
        sys.modules["pyarrow"] = None
        try:
            import tfrio.arrow
        except ImportError as error:
            print(error)
        """
    )
    assert "tfrio[arrow]" in printed
