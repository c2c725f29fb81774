"""The data source's parts, called as Spark calls them, with no JVM."""

import os
import pickle

import pyarrow as pa
import pytest

import tfrio
import tfrio.arrow
from support import frame, require

require("pyspark")

from pyspark.sql.types import LongType, StructField, StructType, TimestampType  # noqa: E402

from tfrio._storage.files import LocalFile  # noqa: E402
from tfrio.spark._source import TFRecordSource  # noqa: E402

pytestmark = pytest.mark.peer

IDS = StructType([StructField("id", LongType())])


def source(path, **options):
    return TFRecordSource({"path": str(path), **options})


def read_ids(path, **options):
    """Return the ids that each task reads."""
    reader = source(path, **options).reader(IDS)
    splits = pickle.loads(pickle.dumps(reader.partitions()))
    return [[i for batch in reader.read(s) for i in batch["id"].to_pylist()] for s in splits]


def attempt(writer, ids):
    return writer.write(iter([pa.record_batch({"id": pa.array(ids, pa.int64())})]))


def run_job(path, *tasks, overwrite=False, **options):
    writer = source(path, **options).writer(IDS, overwrite)
    writer.commit([attempt(writer, ids) for ids in tasks])


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_large_file_is_split_between_records(tmp_path, scheme, index):
    path = f"{scheme}{tmp_path}/data"
    # Each payload holds a sound record, which a search for headers would find.
    decoy = frame(tfrio.encode_example({"id": -1}))
    table = pa.table({"id": range(100), "nested": [decoy * (i % 7) for i in range(100)]})
    tfrio.arrow.write(table, path, index=index)
    tasks = read_ids(path, maxPartitionBytes="4000")
    assert len(tasks) == 5
    assert [i for task in tasks for i in task] == list(range(100))
    assert read_ids(path, maxPartitionBytes="10") == [[i] for i in range(100)]


def test_a_compressed_file_is_one_task(tmp_path):
    tfrio.arrow.write(pa.table({"id": range(100)}), tmp_path / "data", "GZIP")
    assert read_ids(tmp_path, maxPartitionBytes="10") == [list(range(100))]


def test_an_error_in_a_split_counts_from_the_start_of_the_file(tmp_path):
    records = [tfrio.encode_example({"id": 0.5 if i == 80 else i}) for i in range(100)]
    (tmp_path / "data").write_bytes(frame(*records))
    with pytest.raises(tfrio.ParseError, match="record 80"):
        read_ids(tmp_path, maxPartitionBytes="1000")


def test_only_a_given_schema_passes_over_other_keys(tmp_path):
    table = pa.table({"id": range(2000), "rare": [None] * 1999 + [0.5]})
    tfrio.arrow.write(table, tmp_path / "data")
    assert read_ids(tmp_path) == [list(range(2000))]
    sampled = source(tmp_path)
    reader = sampled.reader(sampled.schema())
    with pytest.raises(tfrio.ParseError, match="feature 'rare'.*inferLimit"):
        list(reader.read(*reader.partitions()))
    assert source(tmp_path, inferLimit="all").schema().names == ["id", "rare"]


def test_no_partition_reads_nothing(tmp_path):
    assert list(source(tmp_path).reader(IDS).read(None)) == []


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_append_and_overwrite(tmp_path, scheme):
    path = f"{scheme}{tmp_path}/out"
    run_job(path, [1], [], [2])
    run_job(path, [3], compression="gzip")
    assert sorted(read_ids(path)) == [[1], [2], [3]]
    run_job(path, [4], overwrite=True)
    assert read_ids(path) == [[4]]
    run_job(path, [], overwrite=True)
    assert read_ids(path) == [[]]


def test_only_the_reported_attempt_is_kept(tmp_path):
    writer = source(tmp_path).writer(IDS, False)
    attempt(writer, [1])
    kept = attempt(writer, [1])
    with pytest.raises(FileNotFoundError):
        tfrio.count_records(tmp_path)
    writer.commit([kept])
    assert read_ids(tmp_path) == [[1]]
    assert len(os.listdir(tmp_path)) == 1


def test_a_task_that_starts_after_the_abort_leaves_nothing(tmp_path):
    writer = source(tmp_path).writer(IDS, False)
    writer.abort([None])
    with pytest.raises(FileNotFoundError):
        attempt(writer, [1])
    assert os.listdir(tmp_path) == []


def test_a_task_that_starts_during_the_abort_leaves_nothing(tmp_path, monkeypatch):
    writer = source(tmp_path).writer(IDS, False)
    remove_empty_folder = os.rmdir

    def start_a_task_first(*arguments, **options):
        monkeypatch.undo()
        attempt(writer, [1])
        remove_empty_folder(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", start_a_task_first)
    writer.abort([None])
    assert os.listdir(tmp_path) == []


def test_a_file_system_that_cannot_rename_folders(tmp_path, monkeypatch):
    move = LocalFile.move_to

    def move_only_files(file, destination):
        if file.kind() == "folder":
            raise OSError("not supported")
        move(file, destination)

    monkeypatch.setattr(LocalFile, "move_to", move_only_files)
    run_job(tmp_path, [1])
    assert read_ids(tmp_path) == [[1]]
    assert len(os.listdir(tmp_path)) == 1


def test_a_failed_commit_keeps_the_earlier_data(tmp_path, monkeypatch):
    run_job(tmp_path, [1])
    earlier = os.listdir(tmp_path)
    move = LocalFile.move_to

    def move_only_the_first(file, destination):
        if "-00001-of-" in destination.name:
            raise OSError("the disk failed")
        move(file, destination)

    monkeypatch.setattr(LocalFile, "move_to", move_only_the_first)
    writer = source(tmp_path).writer(IDS, True)
    messages = [attempt(writer, [2]), attempt(writer, [3])]
    with pytest.raises(OSError, match="the disk failed"):
        writer.commit(messages)
    writer.abort([*messages, None])
    assert os.listdir(tmp_path) == earlier


@pytest.mark.parametrize(
    "option",
    [{"compression": "snappy"}, {"inferLimit": "0"}, {"storageOptions": "key=testing"}],
)
def test_a_bad_option_is_named(tmp_path, option):
    with pytest.raises(ValueError, match=f"the option {next(iter(option))} must be"):
        source(tmp_path, **option).reader(IDS)


def test_a_type_with_no_form_is_refused_before_any_task(tmp_path):
    schema = StructType([StructField("when", TimestampType())])
    with pytest.raises(TypeError, match="column 'when'"):
        source(tmp_path).writer(schema, False)
    with pytest.raises(TypeError, match="column 'when'"):
        source(tmp_path).reader(schema)
