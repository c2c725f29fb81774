"""Indexes as writers make, keep and remove them, and appending to compressed files."""

import os
import subprocess
import tracemalloc

import numpy as np
import pytest

import tfrio
from streams import DECOMPRESS
from support import frame, require, run_python
from tfrio._index.layout import Layout
from tfrio._storage import FileFingerprint
from tfrio._write.deflate import Deflater

ROWS = np.random.default_rng(0).zipf(1.3, (8000, 128)) % 30_000
RECORDS = [tfrio.encode_example({"x": row}) for row in ROWS]
SIDECAR = ".data.records.index"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def write(path, records, options=None, kind=tfrio.TFRecordWriter, **arguments):
    with kind(path, options, **arguments) as writer:
        for record in records:
            writer.write(record)


def names(folder):
    return sorted(os.listdir(folder))


def read_at_random(path, index):
    source = tfrio.Source(path, index=index)
    return len(source), [source.record(number) for number in (-1, 0, len(source) // 2)]


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
@pytest.mark.parametrize("level", [1, -1])
def test_an_indexed_file_is_one_stream_and_hardly_larger(path, compression, level):
    options = tfrio.TFRecordOptions(compression, compression_level=level)
    write(path, RECORDS, options)
    usual = path.stat().st_size
    write(path, RECORDS, options, index=True)
    assert path.stat().st_size <= 1.02 * usual
    assert DECOMPRESS[compression](path.read_bytes()) == frame(*RECORDS)
    expected = 8000, [RECORDS[-1], RECORDS[0], RECORDS[4000]]
    assert read_at_random(path, [path.with_name(SIDECAR)]) == expected


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("was_indexed", [False, True])
def test_appending_with_an_index_covers_the_whole_file(path, was_indexed, atomic):
    write(path, RECORDS[:3000], "GZIP", index=was_indexed)
    for more in RECORDS[3000:], []:
        write(path, more, append=True, index=True, atomic=atomic)
        expected = 8000, [RECORDS[-1], RECORDS[0], RECORDS[4000]]
        assert read_at_random(path, [path.with_name(SIDECAR)]) == expected


@pytest.mark.parametrize(
    "arguments", [{}, {"options": "GZIP"}, {"atomic": True}, {"append": True}], ids=str
)
def test_writing_again_leaves_no_stale_sidecar(path, arguments):
    write(path, [b"old"], "GZIP", index=True)
    assert names(path.parent) == [SIDECAR, "data"]
    write(path, [b"new"], **arguments)
    assert names(path.parent) == ["data"]


def test_a_failed_atomic_writer_keeps_the_sidecar(path):
    write(path, [b"old"], "GZIP", index=True)
    with pytest.raises(TypeError):
        write(path, [b"new", None], "GZIP", atomic=True, index=True)
    assert read_at_random(path, [path.with_name(SIDECAR)]) == (1, [b"old"] * 3)


def test_shards_bring_their_sidecars_and_take_the_earlier_ones_away(tmp_path):
    write(tmp_path / "t@3.gz", RECORDS[:9], "GZIP", tfrio.ShardedWriter, index=True)
    write(tmp_path / "t@2.gz", RECORDS[:9], "GZIP", tfrio.ShardedWriter, index=True, shards=2)
    shards = ["t-00000-of-00002.gz", "t-00001-of-00002.gz"]
    sidecars = [f".{name}.records.index" for name in shards]
    assert names(tmp_path) == sidecars + shards
    found = read_at_random(tmp_path / "t@2.gz", [tmp_path / name for name in sidecars])
    assert found == (9, [RECORDS[7], RECORDS[0], RECORDS[8]])


def test_the_index_of_what_is_appended_to_is_written_in_pieces(path):
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"id": np.zeros(1_000_000, int)})
    tracemalloc.start()
    try:
        write(path, [b""], append=True, index=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # The offsets are the core's, and are not traced.
    assert peak < 3 << 20 < os.path.getsize(f"{path}.index") / 3
    assert len(tfrio.Source(path)) == 1_000_001


def test_a_sidecar_is_extended_without_a_copy_of_its_offsets():
    offsets = np.arange(1_000_001) * 16
    existing = Layout(FileFingerprint(20, b"", b""), offsets)
    tracemalloc.start()
    try:
        Deflater(tfrio.TFRecordOptions("GZIP"), index=True, start=20, existing=existing).index()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < offsets.nbytes / 3


@pytest.mark.peer
def test_tensorflow_and_gzip_read_indexed_and_appended_files(tmp_path):
    require("tensorflow")
    for compression in ("GZIP", "ZLIB"):
        write(tmp_path / f"indexed.{compression}", RECORDS, compression, index=True)
    # TensorFlow can lose what follows a member that ends just past a multiple of 256 KiB.
    noise = np.random.default_rng(0).bytes(1 << 18)
    stored = tfrio.TFRecordOptions("GZIP", compression_level=0)
    for size in range(len(noise) - 70, len(noise) - 30):
        write(tmp_path / f"{size}.GZIP", [noise[:size]], stored)
        for _ in range(2):
            write(tmp_path / f"{size}.GZIP", [b"later"] * 5, append=True, index=bool(size % 2))
    assert read_at_random(tmp_path / f"{size}.GZIP", None) == (
        11,
        [b"later", noise[:size], b"later"],
    )
    paths = sorted(tmp_path.glob("[!.]*"))
    script = """
        import sys
        import tensorflow as tf
        for path in sys.argv[1:]:
            print(sum(1 for _ in tf.data.TFRecordDataset(path, path[-4:])))
    """
    assert run_python(script, *paths).split() == ["11"] * 40 + ["8000"] * 2
    inflated = subprocess.run(["gzip", "-dc", paths[-2]], capture_output=True, check=True)
    assert inflated.stdout == frame(*RECORDS)
