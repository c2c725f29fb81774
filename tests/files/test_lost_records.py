"""Cuts between two records, which only an index, metadata or the other shards can show."""

import gzip
import json
import os

import pytest

import tfrio
from numbered import FEATURES, flat, ids, offset_of, payload, write_shards
from support import frame
from web_server import WebServer

IN_ORDER = {
    "records": lambda paths, **options: len(list(tfrio.read_records(paths, **options))),
    "examples": lambda paths, **options: len(list(tfrio.read_examples(paths, FEATURES, **options))),
    "batches": lambda paths, **options: len(
        flat(ids(tfrio.read_batches(paths, FEATURES, 2, threads=3, **options)))
    ),
}
LOADERS = {
    "shuffled": lambda paths, **options: len(
        flat(ids(tfrio.Loader(paths, FEATURES, 2, shuffle=True, **options)))
    ),
    "buffered": lambda paths, **options: len(
        flat(ids(tfrio.Loader(paths, FEATURES, 2, shuffle_buffer=3, **options)))
    ),
}
in_order = pytest.mark.parametrize("count", IN_ORDER.values(), ids=IN_ORDER)
in_any_order = pytest.mark.parametrize(
    "count", (IN_ORDER | LOADERS).values(), ids=IN_ORDER | LOADERS
)


def damage_of(count, paths, records):
    """Check that reading fails, and that `records` survive under on_damage. Return the damage."""
    with pytest.raises(tfrio.DataLossError) as caught:
        count(paths)
    damage = []
    assert count(paths, on_damage=damage.append) == records
    assert [one.path for one in damage] == [caught.value.path]
    return damage[0]


@in_order
@pytest.mark.parametrize("kept", [0, 3])
@pytest.mark.parametrize("compressed", [False, True])
def test_an_index_shows_a_cut(tmp_path, count, compressed, kept):
    paths = write_shards(tmp_path, [5, 4], compressed)
    index = tfrio.build_index(paths[0])
    start = frame(*map(payload, range(kept)))
    paths[0].write_bytes(gzip.compress(start) if compressed and kept else start)
    path, start, end, reason = damage_of(count, paths, kept + 4)
    assert (path, start, end) == (str(paths[0]), offset_of(kept), offset_of(5))
    assert "ends before its index" in reason and index in reason


def test_one_index_among_many_files_shows_a_cut(tmp_path):
    paths = write_shards(tmp_path, [2] * 40)
    tfrio.build_index(paths[0])
    os.truncate(paths[0], offset_of(1))
    assert damage_of(IN_ORDER["records"], tmp_path, 79).path == str(paths[0])


def test_a_remote_index_shows_a_cut(tmp_path):
    (path,) = write_shards(tmp_path, [5])
    tfrio.build_index(path)
    os.truncate(path, offset_of(2))
    with WebServer(tmp_path) as server:
        assert damage_of(IN_ORDER["records"], f"{server.url}/{path.name}", 2).end == offset_of(5)


@pytest.mark.parametrize("count", LOADERS.values(), ids=LOADERS)
def test_what_is_left_of_a_cut_file_can_be_asked_for(tmp_path, count):
    (path,) = write_shards(tmp_path, [5])
    tfrio.build_index(path)
    os.truncate(path, offset_of(3))
    assert count(path, index=False) == 3
    tfrio.build_index(path)
    assert count(path) == 3


@pytest.mark.parametrize("index", [b"0 17\n", b"", b"999999\n", b"a checkpoint's index"])
def test_an_index_that_shows_no_cut_stops_only_verify(tmp_path, index):
    (tmp_path / "data").write_bytes(frame(b"a", b"b"))
    (tmp_path / "data.index").write_bytes(index)
    assert list(tfrio.read_records(tmp_path / "data")) == [b"a", b"b"]
    records, (stale,) = tfrio.verify(tmp_path / "data")
    assert records == 2 and "does not fit" in stale.reason


@in_any_order
@pytest.mark.parametrize("empty", [0, 1, 2])
def test_an_empty_shard_among_compressed_ones_was_cut(tmp_path, count, empty):
    write_shards(tmp_path, [2, 2, 2], compressed=True)[empty].write_bytes(b"")
    damage = damage_of(count, tmp_path, 4)
    assert damage.path.endswith(f"{empty}.tfrecord") and "empty" in damage.reason


def test_an_empty_shard_was_cut_also_where_the_compression_is_stated(tmp_path):
    write_shards(tmp_path, [2, 2], compressed=True)[0].write_bytes(b"")
    with pytest.raises(tfrio.DataLossError, match="empty"):
        tfrio.count_records(tmp_path, compression_type="GZIP")


def test_an_empty_file_is_sound_unless_it_should_be_compressed(tmp_path):
    for name in ("plain", "gzip"):
        (tmp_path / name).mkdir()
        write_shards(tmp_path / name, [2, 0, 2], compressed=name == "gzip")
    (tmp_path / "gzip" / "DONE").touch()
    assert tfrio.verify([tmp_path / "plain", tmp_path / "gzip"]) == (8, [])
    (tmp_path / "alone.gz").touch()
    with pytest.raises(tfrio.DataLossError, match="empty"):
        tfrio.count_records(tmp_path / "alone.gz")


@in_any_order
def test_a_missing_shard_is_damage_if_asked(tmp_path, count):
    for number, path in enumerate(write_shards(tmp_path, [2, 2])):
        path.rename(tmp_path / f"train-{2 * number:05}-of-00003")
    with pytest.raises(FileNotFoundError, match="00001-of-00003"):
        count(tmp_path)
    damage = []
    assert count(tmp_path, on_damage=damage.append) == 4
    assert [one.path for one in damage] == [str(tmp_path / "train-00001-of-00003")]


def tfds_folder(folder, **splits):
    """Write a version's folder, with shards of the given lengths. Return the shards."""
    folder.mkdir(parents=True)
    entries = [{"name": name, "shardLengths": lengths} for name, lengths in splits.items()]
    (folder / "dataset_info.json").write_text(json.dumps({"name": "toy", "splits": entries}))
    return [
        path.rename(folder / f"toy-{name}.tfrecord-{number:05}-of-{len(lengths):05}")
        for name, lengths in splits.items()
        for number, path in enumerate(write_shards(folder, lengths))
    ]


@in_any_order
@pytest.mark.parametrize("held", [0, 2, 4])
def test_a_tfds_folder_says_how_many_records_a_shard_has(tmp_path, count, held):
    first, _ = tfds_folder(tmp_path / "1.0.0", train=[3, 2])
    first.write_bytes(frame(*map(payload, range(held))))
    for paths in tmp_path, tmp_path / "1.0.0" / "*-train*":
        assert f"3 records, and it has {held}" in damage_of(count, paths, held + 2).reason


def test_an_index_of_a_cut_tfds_shard_does_not_hide_the_cut(tmp_path):
    first, _ = tfds_folder(tmp_path / "1.0.0", train=[3, 2])
    os.truncate(first, offset_of(2))
    first.with_name(f"{first.name}.index").write_text(
        f"0 {offset_of(1)}\n{offset_of(1)} {offset_of(2) - offset_of(1)}\n"
    )
    with pytest.raises(tfrio.DataLossError, match="3 records, and it has 2"):
        tfrio.Source(first)


def test_the_counts_of_a_remote_tfds_folder_are_used(tmp_path):
    first, _ = tfds_folder(tmp_path / "toy", train=[3, 2])
    os.truncate(first, offset_of(2))
    with WebServer(tmp_path) as server, pytest.raises(tfrio.DataLossError, match="3 records"):
        tfrio.count_records(f"{server.url}/toy/{first.name}")


def test_a_tfds_folder_says_which_splits_it_has(tmp_path):
    tfds_folder(tmp_path / "1.0.0", train=[1])
    *_, test = tfds_folder(tmp_path / "2.0.0", train=[3, 2], test=[4])
    assert tfrio.verify(tmp_path) == (9, [])
    test.unlink()
    records, (missing,) = tfrio.verify(tmp_path)
    assert (records, missing.path) == (5, str(test))
    with pytest.raises(FileNotFoundError, match="split 'test'"):
        tfrio.count_records(tmp_path)
    with pytest.raises(ValueError, match=r"splits test, train.*'toy-train.tfrecord-\*'"):
        tfrio.read_records(tmp_path)


def test_records_beside_a_tfds_data_set_are_not_passed_over(tmp_path):
    tfds_folder(tmp_path / "toy" / "1.0.0", train=[3])
    assert tfrio.count_records(tmp_path) == 3
    (tmp_path / "raw").mkdir()
    write_shards(tmp_path / "raw", [1])
    with pytest.raises(ValueError, match="raw"):
        tfrio.count_records(tmp_path)
