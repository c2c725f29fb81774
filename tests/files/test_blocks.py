import gzip
import os
import pickle
import random
import threading
import zlib

import numpy as np
import pytest

import tfrio
from compressed import WRITERS, every_record, in_pieces, records, stream_of
from numbered import FEATURES, flip, payload, write_shards
from support import CORPUS, frame, needs_corpus
from tfrio import _core
from tfrio._compression import blocks
from tfrio._compression.inflate import inflate_from
from tfrio._index import scan_layout, sidecar
from tfrio._index.catalog import Catalog
from tfrio._index.fileset import FileSet
from tfrio._storage.paths import as_file


@pytest.fixture
def inflated(monkeypatch):
    """The size of each block that is inflated alone."""
    sizes = []

    def counting(bit, data, history, size):
        sizes.append(len(content := inflate_from(bit, data, history, size)))
        return content

    monkeypatch.setattr(blocks, "inflate_from", counting)
    return sizes


def write(tmp_path, writer, name="data"):
    (tmp_path / name).write_bytes(stream_of(writer))
    return tmp_path / name


def read(catalog, numbers):
    table, positions = catalog.fetch(np.array(numbers, np.int64))
    return table.read(positions, None, catalog.fileset.options()).tolist()


def in_order(paths, threads, **options):
    fileset = FileSet.of(paths, **options)
    return list(_core.RecordReader(fileset.segments(threads), fileset.options()))


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
def test_any_writers_file_has_random_access(tmp_path, writer, inflated):
    path = write(tmp_path, writer)
    assert every_record(tfrio.Source(path)) == records()
    index = tmp_path / ".data.records.index"
    assert tfrio.build_index(path) == str(index)
    assert index.stat().st_size < 0.05 * path.stat().st_size

    source = pickle.loads(pickle.dumps(tfrio.Source(path)))
    for number in random.Random(0).sample(range(len(source)), 20):
        inflated.clear()
        assert source.record(number) == records()[number]
        assert sum(inflated) < 1_300_000


@pytest.mark.parametrize("writer", WRITERS)
def test_blocks_are_inflated_apart_when_reading_in_order(tmp_path, writer, inflated):
    path = write(tmp_path, writer)
    tfrio.build_index(path)
    inflated.clear()
    assert in_order([path, path], threads=3) == 2 * records()
    assert len(inflated) >= 4 and sum(inflated) >= 2 * len(frame(*records()))


def test_a_block_may_start_at_any_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_LARGEST_FOUND", 40_000)
    path = write(tmp_path, "gzip")
    assert set(scan_layout(FileSet.of(path)).blocks.bits % 8) == set(range(8))
    assert every_record(tfrio.Source(path)) == records()


def test_any_records_can_be_fetched_together(tmp_path):
    (tmp_path / "plain").write_bytes(frame(*records()[:50]))
    (tmp_path / "empty").write_bytes(gzip.compress(b""))
    paths = [write(tmp_path, "gzip"), tmp_path / "empty", tmp_path / "plain"]
    expected, rng = records() + records()[:50], random.Random(1)
    for catalog in Catalog(FileSet.of(paths)), Catalog(FileSet.of(paths), counts=[3000, 0, 50]):
        for count in (0, 1, 2, 40, 4000):
            numbers = rng.choices(range(3050), k=count)
            assert read(catalog, numbers) == [expected[number] for number in numbers]
        table = _core.RecordTable(catalog.load(2990, 3010))
        assert (
            table.read(np.arange(20), None, catalog.fileset.options()).tolist()
            == expected[2990:3010]
        )
        assert catalog.locate(3001) == (str(paths[2]), 1)
        content = frame(*records())
        assert catalog.read_content([0, 2], [500_000, 5], [1_200_000, 9]) == [
            content[500_000:1_200_000],
            content[5:9],
        ]


def test_a_lazy_catalog_opens_only_what_is_read(tmp_path):
    files = [as_file(write(tmp_path, "zlib")), as_file(tmp_path / "missing")]
    assert read(Catalog(FileSet.of(files), counts=[3000, 5]), [9]) == [records()[9]]
    with pytest.raises(tfrio.DataLossError, match="2999 records, and it has 3000"):
        read(Catalog(FileSet.of(files), counts=[2999, 5]), [9])


@needs_corpus
@pytest.mark.parametrize("path", sorted(CORPUS.glob("*.gz")), ids=lambda path: path.name)
def test_real_files(path):
    assert every_record(tfrio.Source(path)) == list(tfrio.read_records(path))


@pytest.mark.parametrize(("compression", "level"), [("GZIP", None), ("ZLIB", 3)])
def test_own_blocks_cost_little_in_one_ordinary_stream(tmp_path, compression, level):
    content = frame(*records())
    stream, deflater = in_pieces(content, compression, level, index=True)
    reader = zlib.decompressobj(47)
    assert reader.decompress(stream) == content and reader.eof and not reader.unused_data
    assert len(stream) <= 1.02 * len(in_pieces(content, compression, level)[0])

    (tmp_path / "data").write_bytes(stream)
    (tmp_path / ".data.records.index").write_bytes(deflater.index())
    assert every_record(tfrio.Source(tmp_path / "data")) == records()


def test_appending_extends_the_blocks(tmp_path):
    path = write(tmp_path, "gzip")
    existing = scan_layout(FileSet.of(path))
    more = records()[:900]
    stream, deflater = in_pieces(
        frame(*more), index=True, start=existing.ends.size, existing=existing
    )
    path.write_bytes(path.read_bytes() + stream)
    (tmp_path / ".data.records.index").write_bytes(deflater.index())
    assert every_record(tfrio.Source(path)) == records() + more


def test_a_member_is_padded_only_where_tensorflow_would_drop_it():
    content = frame(b"later")
    for start in (40, 2**18 - 1, 2**18 + 1, 2**18 + 256, 2**18 + 257, 2**19 + 8):
        stream, _ = in_pieces(content, start=start)
        assert gzip.decompress(stream) == content
        assert (len(stream) > 2**18) == (start in (2**18 + 1, 2**18 + 256, 2**19 + 8))


@pytest.mark.parametrize("writer", ["gzip", "bgzf", "tfrio"])
def test_damage_under_an_index_costs_its_block_and_changes_no_record(tmp_path, writer):
    path = write(tmp_path, writer)
    tfrio.build_index(path)
    flip(path, path.stat().st_size // 2)
    with pytest.raises(tfrio.DataLossError, match="block has changed") as caught:
        every_record(tfrio.Source(path, check_crc=False))

    damage = []
    catalog = Catalog(FileSet.of(path, check_crc=False, on_damage=damage.append))
    kept, first = read(catalog, range(3000)), caught.value.record
    assert 0 < len(damage) < 1500
    assert kept == records()[:first] + records()[first + len(damage) :]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_damage_gives_the_same_on_any_threads(tmp_path, seed):
    rng = random.Random(seed)
    paths = [write(tmp_path, rng.choice(["gzip", "members", "tfrio"]), name) for name in "ab"]
    if seed % 2:
        tfrio.build_index(paths[1])
    flip(paths[1], rng.randrange(100, paths[1].stat().st_size - 100))
    alone, together = [], []
    expected = in_order(paths, 1, on_damage=alone.append)
    assert in_order(paths, 3, on_damage=together.append) == expected
    assert together == alone and len(alone) == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_damage_without_an_index_keeps_what_came_before(tmp_path, seed):
    path, rng = write(tmp_path, "gzip"), random.Random(seed)
    place = rng.randrange(100, path.stat().st_size)
    if seed % 2:
        path.write_bytes(path.read_bytes()[:place])
    else:
        path.write_bytes(path.read_bytes()[:place] + b"\xff" * 9 + path.read_bytes()[place + 9 :])
    with pytest.raises(tfrio.DataLossError):
        tfrio.Source(path)

    damage, report = [], tfrio.verify(path)
    catalog = Catalog(FileSet.of(path, on_damage=damage.append), tmp_path / "indexes")
    assert [each.start for each in damage] == [report.damage[0].start]
    assert read(catalog, range(len(catalog))) == records()[: report.records]
    assert not any((tmp_path / "indexes").iterdir())


def test_a_record_over_the_limit_is_not_inflated(tmp_path, inflated):
    (tmp_path / "data").write_bytes(in_pieces(frame(b"a", bytes(4 << 20), b"b"), level=1)[0])
    tfrio.build_index(tmp_path / "data")
    catalog = Catalog(FileSet.of(tmp_path / "data", max_record_size=100))
    inflated.clear()
    with pytest.raises(tfrio.DataLossError, match="max_record_size"):
        read(catalog, [0, 1])
    assert sum(inflated) < 100


def test_files_are_inflated_ahead_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("tfrio._index.in_order._BYTES_AHEAD", 900_000)
    path, sizes = write(tmp_path, "stored"), []
    fileset = FileSet(tuple([as_file(path)] * 20), progress=sizes.append)
    segments = fileset.segments(2)
    for _ in range(3):
        next(segments)
    segments.close()
    # Three files were taken and at most three more opened, each for 2 chunks of 256 KiB at most.
    assert 3 * 2**18 <= sum(sizes) <= 6 * 2 * 2**18


def test_a_later_files_error_waits_for_its_turn(tmp_path):
    fileset = FileSet.of([write(tmp_path, "gzip"), as_file(tmp_path / "missing")])
    reader = _core.RecordReader(fileset.segments(4), fileset.options())
    assert [next(reader) for _ in records()] == records()
    with pytest.raises(FileNotFoundError):
        next(reader)


def test_reading_in_order_passes_over_a_stale_index(tmp_path):
    path = write(tmp_path, "gzip")
    tfrio.build_index(path)
    write(tmp_path, "bgzf")
    assert in_order(path, 2) == records()
    assert sidecar.beside(as_file(path)).exists()


def test_a_lazy_catalog_reads_plain_files_where_they_lie(tmp_path):
    paths = write_shards(tmp_path, [3, 0, 4, 2])
    catalog = Catalog(FileSet.of(paths, ""), counts=[3, 0, 4, 2])
    paths[2].unlink()
    assert read(catalog, [8, 0, 7, 2]) == [payload(number) for number in (8, 0, 7, 2)]
    assert [len(shard) for shard in catalog.gather(np.array([8, 0]))[0]] == [3, 2]


@pytest.mark.parametrize("indexed", [False, True])
def test_a_reader_that_is_dropped_leaves_no_file_or_thread(tmp_path, indexed):
    path = tmp_path / "data"
    path.write_bytes(in_pieces(frame(payload(1)) * 60_000, level=0, index=True)[0])
    if indexed:
        tfrio.build_index(path)
    descriptors, threads = set(os.listdir("/dev/fd")), set(threading.enumerate())
    batches = tfrio.read_batches([path] * 6, FEATURES, 100, threads=3)
    next(batches)
    del batches
    assert set(threading.enumerate()) <= threads
    assert set(os.listdir("/dev/fd")) <= descriptors
