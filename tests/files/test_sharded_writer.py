import io
import itertools
import os
from pathlib import Path

import numpy as np
import pytest

import tfrio
from streams import DECOMPRESS, payloads
from support import frame, run_python

RECORDS = payloads(5000, size=600)


def write(prefix, records, options=None, **arguments):
    with tfrio.ShardedWriter(prefix, options, **arguments) as writer:
        for record in records:
            writer.write(record)
    return writer.paths


def contents(paths):
    return [list(tfrio.read_records(path)) for path in paths]


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize("compression", DECOMPRESS)
@pytest.mark.parametrize("shards", [1, 7, 300])
def test_records_are_dealt_in_turn(tmp_path, compression, shards):
    paths = write(tmp_path / "new" / "t", RECORDS, compression, shards=shards)
    assert paths == [f"{tmp_path}/new/t-{i:05d}-of-{shards:05d}" for i in range(shards)]
    assert len(os.listdir(tmp_path / "new")) == shards
    for number, path in enumerate(paths):
        assert DECOMPRESS[compression](Path(path).read_bytes()) == frame(*RECORDS[number::shards])


def test_batches_and_flushes_keep_the_turn(tmp_path):
    features = {"x": tfrio.FixedLenFeature([], "int64")}
    with tfrio.ShardedWriter(tmp_path / "t", shards=3, features=features) as writer:
        for part in np.split(np.arange(20), [1, 5, 5, 12]):
            writer.write_batch({"x": part})
            writer.flush()
        assert writer.paths == []
    assert writer.records_written == 20
    [batch] = tfrio.read_batches(tmp_path / "t@3", features, 20)
    assert batch["x"].tolist() == [*range(0, 20, 3), *range(1, 20, 3), *range(2, 20, 3)]


@pytest.mark.parametrize(
    ("arguments", "sizes", "counts"),
    [
        ({"shards": 3}, [0], [1, 0, 0]),
        ({"max_records": 2}, [], [0]),
        ({"max_records": 2}, [0] * 4, [2, 2]),
        ({"max_records": 2}, [0] * 5, [2, 2, 1]),
        ({"max_bytes": 40}, [4, 4, 4, 5], [2, 1, 1]),
        ({"max_bytes": 40}, [99, 4, 99, 99, 4, 4], [1, 1, 1, 1, 2]),
        ({"max_bytes": 60, "max_records": 2}, [0, 0, 0, 40, 0], [2, 1, 1, 1]),
    ],
)
def test_where_shards_end(tmp_path, arguments, sizes, counts):
    paths = write(tmp_path / "t", map(bytes, sizes), "GZIP", **arguments)
    assert [len(records) for records in contents(paths)] == counts


def test_rolling_fills_each_shard_in_order(tmp_path):
    shards = contents(write(tmp_path / "t", RECORDS, max_bytes=400_000))
    assert [record for shard in shards for record in shard] == RECORDS
    for shard, following in itertools.pairwise(shards):
        assert len(frame(*shard)) <= 400_000 < len(frame(*shard, following[0]))


@pytest.mark.parametrize("arguments", [{"shards": 3}, {"max_records": 2000}])
def test_each_shard_has_its_index(tmp_path, arguments):
    paths = write(tmp_path / "t", RECORDS, index=True, **arguments)
    for path, records in zip(paths, contents(paths), strict=True):
        starts, sizes = np.loadtxt(path + ".index", dtype=int).T
        assert sizes.tolist() == [len(record) + 16 for record in records]
        assert starts.tolist() == (sizes.cumsum() - sizes).tolist()


def test_a_run_replaces_the_earlier_shards_of_its_prefix_alone(tmp_path):
    write(tmp_path / "t[1]", RECORDS[:9], shards=3, index=True)
    write(tmp_path / "t[1]-dev", RECORDS[:9], shards=1)
    write(tmp_path / "t[1]", RECORDS[:9], shards=2)
    assert sorted(os.listdir(tmp_path)) == [
        "t[1]-00000-of-00002",
        "t[1]-00001-of-00002",
        "t[1]-dev-00000-of-00001",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [{"shards": 2}, {"shards": 300}, {"max_records": 1000}])
def test_a_failed_job_changes_nothing(tmp_path, arguments):
    def failing():
        yield from RECORDS * 8
        raise KeyError

    write(tmp_path / "t", RECORDS[:9], shards=2)
    before = snapshot(tmp_path)
    with pytest.raises(KeyError):
        write(tmp_path / "t", failing(), "GZIP", **arguments)
    assert snapshot(tmp_path) == before


def test_a_failure_while_publishing_brings_the_earlier_shards_back(tmp_path):
    write(tmp_path / "t", RECORDS[:9], shards=2, index=True)
    before = snapshot(tmp_path)
    (obstacle := tmp_path / "t-00002-of-00003").mkdir()
    with pytest.raises(IsADirectoryError):
        write(tmp_path / "t", RECORDS, shards=3, index=True)
    obstacle.rmdir()
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "arguments", [{}, {"shards": 0}, {"max_bytes": -1}, {"shards": 2, "max_records": 2}]
)
def test_wrong_limits(tmp_path, arguments):
    with pytest.raises(ValueError, match="shards|max_bytes"):
        tfrio.ShardedWriter(tmp_path / "t", **arguments)
    assert os.listdir(tmp_path) == []


def test_a_prefix_says_how_many_shards_there_are_and_how_they_are_compressed(tmp_path):
    for prefix, compression in [("t@2.gz", "GZIP"), ("t@2.tfrecord.zz", "ZLIB"), ("t@2.tfr", "")]:
        [first, _] = write(tmp_path / prefix, [b"a", b"b"], shards=2)
        assert DECOMPRESS[compression](Path(first).read_bytes()) == frame(b"a")
    for arguments in ({"shards": 8}, {"max_records": 8}):
        with pytest.raises(ValueError, match="shards"):
            tfrio.ShardedWriter(tmp_path / "t@4", **arguments)


@pytest.mark.parametrize("arguments", [{"shards": 3}, {"max_bytes": 3 << 20}], ids=str)
def test_each_shard_is_opened_and_closed_once(tmp_path, monkeypatch, arguments):
    """On a mounted bucket each close is an upload, and appending may be refused."""

    def watched(path, flags, *mode, real=os.open):
        if flags & os.O_WRONLY:
            opened.append(os.fspath(path))
        return real(path, flags, *mode)

    opened = []
    monkeypatch.setattr(os, "open", watched)
    assert len(write(tmp_path / "t", [bytes(1 << 16)] * 128, index=True, **arguments)) == 3
    assert len(opened) == len(set(opened)) >= 6


def test_wrong_prefixes(tmp_path):
    with pytest.raises(ValueError, match="file name"):
        tfrio.ShardedWriter(f"{tmp_path}/", shards=2)
    with pytest.raises(TypeError, match="file object"):
        tfrio.ShardedWriter(io.BytesIO(), shards=2)


@pytest.mark.slow
def test_thousands_of_shards_under_a_low_limit_on_open_files(tmp_path):
    script = """
        import os, resource, sys
        import numpy as np
        import tfrio
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        os.chdir(sys.argv[1])
        os.fsync = lambda descriptor: None
        for arguments in [dict(shards=200, index=True), dict(shards=2000, options="GZIP")]:
            with tfrio.ShardedWriter("t", **arguments) as writer:
                for _ in range(2):
                    writer.write_batch({"x": np.arange(3000)})
                    writer.flush()
            print(len(os.listdir()), tfrio.count_records(f"t@{arguments['shards']}"))
    """
    assert run_python(script, tmp_path, timeout=280).split() == ["400", "6000", "2000", "6000"]
