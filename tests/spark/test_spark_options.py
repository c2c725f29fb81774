"""The options and the columns that users of spark-tfrecord bring, with no JVM."""

import pickle

import pyarrow as pa
import pytest

import tfrio
from support import frame, require

require("pyspark")

from pyspark.ml.linalg import VectorUDT  # noqa: E402
from pyspark.sql.types import ArrayType, BinaryType, LongType, StructType  # noqa: E402

from tfrio.spark._source import TFRecordSource  # noqa: E402

pytestmark = pytest.mark.peer

IDS = StructType().add("id", LongType())
STEPS = StructType().add("steps", ArrayType(ArrayType(LongType())))


def source(path, **options):
    return TFRecordSource({"path": str(path), **options})


def write(source, schema, values):
    writer = source.writer(schema, True)
    writer.commit([writer.write(iter([pa.record_batch({schema.names[0]: values})]))])


def read(source, schema=None):
    reader = source.reader(schema or source.schema())
    splits = pickle.loads(pickle.dumps(reader.partitions()))
    return [value for s in splits for batch in reader.read(s) for value in batch[0].to_pylist()]


@pytest.mark.parametrize(
    ("codec", "compression"),
    [
        ("gzip", "GZIP"),
        ("org.apache.hadoop.io.compress.GzipCodec", "GZIP"),
        ("org.apache.hadoop.io.compress.DefaultCodec", "ZLIB"),
        ("deflate", "ZLIB"),
        ("uncompressed", ""),
    ],
)
def test_codec(tmp_path, codec, compression):
    write(source(tmp_path, codec=codec), IDS, [1, 2])
    assert tfrio.count_records(tmp_path, compression_type=compression) == 2
    assert read(source(tmp_path, codec="gzip")) == [1, 2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"codec": "org.apache.hadoop.io.compress.SnappyCodec"}, "the option codec must be"),
        ({"codec": "gzip", "compression": "none"}, "disagree"),
        ({"pathGlobFilter": "*.gz"}, "the option pathGlobFilter is not supported"),
        ({"recursiveFileLookup": "true"}, "the option recursiveFileLookup is not supported"),
        ({"recordType": "Tensor"}, "the option recordType must be"),
        ({"recordType": "Example"}, "column 'steps'.*SequenceExample"),
        ({"recordType": "ByteArray"}, "one binary column"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        source(tmp_path, **options).writer(STEPS, True)
    assert list(tmp_path.iterdir()) == []


def test_sequence_examples(tmp_path):
    write(source(tmp_path, recordType="SequenceExample"), STEPS, [[[1], [2, 3]]])
    assert read(source(tmp_path, recordType="SequenceExample")) == [[[1], [2, 3]]]


def test_byte_arrays_are_the_records_themselves(tmp_path):
    payloads = [b"\xff" * n for n in range(50)]
    binary = StructType().add("any", BinaryType())
    write(source(tmp_path, recordType="ByteArray"), binary, payloads)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [frame(*payloads)]
    raw = source(tmp_path, recordType="ByteArray", maxPartitionBytes="500")
    assert raw.schema().simpleString() == "struct<byteArray:binary>"
    assert read(raw) == payloads
    with pytest.raises(ValueError, match="cannot be null"):
        write(raw, binary, [b"", None])


def test_a_vector_is_told_its_remedy(tmp_path):
    with pytest.raises(TypeError, match="column 'features'.*vector_to_array"):
        source(tmp_path).writer(StructType().add("features", VectorUDT()), True)


def test_a_hadoop_uri_is_a_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(source(f"file:{tmp_path}/out"), IDS, [1])
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_schema_holds_no_path_so_a_table_is_refused(tmp_path):
    write(source(tmp_path / "a"), IDS, [1])
    assert source(f"file:{tmp_path}/a").schema() == IDS
    with pytest.raises(ValueError, match="CREATE TEMPORARY VIEW"):
        TFRecordSource({}).reader(IDS)
    with pytest.raises(ValueError, match="CREATE TEMPORARY VIEW"):
        TFRecordSource({}).writer(IDS, True)


def test_a_given_schema_takes_partitions_in_its_own_types(tmp_path):
    for day in ("01", "02"):
        write(source(tmp_path / f"day={day}"), IDS, [5])
    assert read(source(tmp_path), StructType().add("day", "integer").add("id", "long")) == [1, 2]
    assert read(source(tmp_path), StructType().add("day", "string")) == ["01", "02"]
    assert read(source(tmp_path), IDS) == [5, 5]


def test_a_file_that_changes_after_planning_is_noticed(tmp_path):
    def save(ids):
        (tmp_path / "data").write_bytes(frame(*(tfrio.encode_example({"id": n}) for n in ids)))

    save(range(50))
    reader = source(tmp_path, maxPartitionBytes="500").reader(IDS)
    splits = pickle.loads(pickle.dumps(reader.partitions()))
    save(range(50, 100))
    with pytest.raises(tfrio.DataLossError):
        list(reader.read(splits[1]))


def test_overwrite_removes_the_indexes_too(tmp_path):
    for name, compression in [("a.tfrecord", ""), ("b.tfrecord.gz", "GZIP")]:
        with tfrio.TFRecordWriter(tmp_path / name, compression) as writer:
            writer.write_example({"id": 0})
        tfrio.build_index(tmp_path / name)
    write(source(tmp_path), IDS, [1])
    assert [path.name[:5] for path in tmp_path.iterdir()] == ["part-"]
