import gzip
import io
import itertools
import struct
import zlib

import numpy as np
import pytest

import tfrio
from streams import COMPRESS, DECOMPRESS, Trickle, flipped, payloads, read_until_error
from support import frame, require, run_python
from tfrio._compression import inflate
from tfrio._storage.files import CHUNK_SIZE

compressed = pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
RECORDS = payloads(400, size=3000)


def written(options, records=RECORDS):
    stream = io.BytesIO()
    with tfrio.TFRecordWriter(stream, options) as writer:
        for record in records:
            writer.write(record)
    return stream.getvalue()


@compressed
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"compression_level": 0},
        {"compression_level": 1},
        {"compression_level": 1, "mem_level": 1},
        {"compression_level": 1, "compression_strategy": zlib.Z_RLE},
        {"compression_level": 9, "window_bits": 9, "flush_mode": zlib.Z_FULL_FLUSH},
    ],
)
def test_round_trip(tmp_path, compression, settings):
    data = written(tfrio.TFRecordOptions(compression, **settings))
    assert DECOMPRESS[compression](data) == frame(*RECORDS)
    (tmp_path / "a").write_bytes(data)
    assert list(tfrio.read_records([tmp_path / "a", io.BytesIO(data)])) == RECORDS * 2


@pytest.mark.parametrize("options", ["gzip", b"GZIP", 2, tfrio.TFRecordOptions("Gzip")])
def test_spellings_give_the_same_bytes(options):
    assert written(options, RECORDS[:5]) == written("GZIP", RECORDS[:5])


@pytest.mark.parametrize(
    "settings",
    [{"compression_level": 10}, {"mem_level": 0}, {"window_bits": 31}, {"flush_mode": 4}],
)
def test_wrong_settings_are_refused_before_the_file_is_touched(tmp_path, settings):
    [(name, value)] = settings.items()
    with pytest.raises(ValueError, match=name):
        tfrio.TFRecordOptions("ZLIB", **settings)
    options = tfrio.TFRecordOptions("ZLIB")
    setattr(options, name, value)
    with pytest.raises(ValueError, match=name):
        tfrio.TFRecordWriter(tmp_path / "a", options)
    assert not (tmp_path / "a").exists()


def test_the_default_level_is_about_as_small_as_tensorflows():
    rng = np.random.default_rng(0)
    records = [tfrio.encode_example({"ids": rng.zipf(1.3, 128) % 30000}) for _ in range(2000)]
    reference = zlib.compressobj(memLevel=9)
    size = len(reference.compress(frame(*records)) + reference.flush())
    assert len(written("ZLIB", records)) < 1.05 * size


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08", b"\x1f\x8b", b"\x78\x9c", b"\x78\x01"])
def test_a_length_that_looks_like_a_signature_is_plain(tmp_path, start):
    record = bytes(int.from_bytes(start, "little"))
    (tmp_path / "a").write_bytes(data := frame(record))
    assert list(tfrio.read_records([tmp_path / "a", Trickle(data, 5000)])) == [record] * 2


@compressed
def test_concatenated_streams_empty_or_splitting_a_record(tmp_path, compression):
    plain = frame(*RECORDS)
    cuts = [0, 0, 5, 5, 100, 600_000, len(plain), len(plain)]
    data = b"".join(COMPRESS[compression](plain[a:b]) for a, b in itertools.pairwise(cuts))
    (tmp_path / "a").write_bytes(data)
    assert list(tfrio.read_records([tmp_path / "a", io.BytesIO(data)])) == RECORDS * 2


@compressed
def test_empty_files(compression):
    assert DECOMPRESS[compression](data := written(compression, [])) == b""
    assert tfrio.count_records(io.BytesIO(data)) == 0
    assert tfrio.count_records(io.BytesIO(), compression_type=compression) == 0


@compressed
@pytest.mark.parametrize("extra", [b"\0", b"\x1f", b"\0" * 3, b"\0" * 64, b"garbage at the end"])
def test_trailing_bytes_are_damage_after_all_the_records(tmp_path, compression, extra):
    (tmp_path / "a").write_bytes(COMPRESS[compression](frame(*RECORDS[:3])) + extra)
    records, error = read_until_error(tmp_path / "a")
    assert records == RECORDS[:3]
    assert f"the {compression} stream" in str(error)


@pytest.mark.parametrize("rereadable", [True, False])
def test_all_records_before_a_broken_block_are_kept(tmp_path, rereadable):
    stream = zlib.compressobj(wbits=31)
    data = stream.compress(frame(*RECORDS)) + stream.flush(zlib.Z_SYNC_FLUSH) + b"\xff" * 99
    (tmp_path / "a").write_bytes(data)
    records, error = read_until_error(tmp_path / "a" if rereadable else io.BytesIO(data))
    assert records == RECORDS
    assert (error.record, error.offset) == (len(RECORDS), len(frame(*RECORDS)))


@compressed
def test_a_bad_stream_checksum_comes_after_the_records(tmp_path, compression):
    data = COMPRESS[compression](frame(*RECORDS))
    (tmp_path / "a").write_bytes(flipped(data, 8 * len(data) - 1))
    records, error = read_until_error(tmp_path / "a")
    assert records == RECORDS
    assert "damaged" in str(error)


@pytest.mark.parametrize("size", [20 * CHUNK_SIZE + extra for extra in (-1, 0, 1)])
def test_output_comes_in_bounded_pieces(size):
    data = [gzip.compress(bytes(size))]
    for pieces in (inflate.inflate(data, "GZIP"), inflate.inflate_fast(data, "GZIP")):
        sizes = [len(piece) for piece in pieces]
        assert (sum(sizes), max(sizes)) == (size, CHUNK_SIZE)


def test_gzip_headers_with_every_optional_field(tmp_path):
    head = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x02\0xy" + b"name\0" + b"c" * CHUNK_SIZE + b"\0"
    head += struct.pack("<H", zlib.crc32(head) & 0xFFFF)
    (tmp_path / "a").write_bytes(head + gzip.compress(frame(b"x"))[10:])
    assert list(tfrio.read_records(tmp_path / "a")) == [b"x"]


@pytest.mark.parametrize(("actual", "stated"), [*itertools.product(COMPRESS, COMPRESS)])
def test_a_stated_compression_overrides_the_content(tmp_path, actual, stated):
    (tmp_path / "a").write_bytes(COMPRESS[actual](frame(b"x")))
    records, error = read_until_error(tmp_path / "a", compression_type=stated)
    if actual == stated:
        assert (records, error) == ([b"x"], None)
    else:
        assert records == []
        assert "leave out compression_type" in str(error)
        assert (actual or "plain") in error.args[0].removeprefix(str(tmp_path))


@compressed
@pytest.mark.parametrize("level", [1, 6])
def test_flush_makes_the_records_readable(tmp_path, compression, level):
    options = tfrio.TFRecordOptions(compression, compression_level=level)
    with tfrio.TFRecordWriter(tmp_path / "a", options) as writer:
        for count, record in enumerate(RECORDS[:3], 1):
            writer.write(record)
            writer.flush()
            writer.flush()
            records, error = read_until_error(tmp_path / "a")
            assert records == RECORDS[:count]
            assert "cut short" in str(error)
    assert tfrio.verify(tmp_path / "a") == (3, [])


@pytest.mark.parametrize("on_damage", [None, print])
def test_a_file_that_is_rewritten_in_place_gives_no_new_records(tmp_path, on_damage):
    def version(mark):
        return gzip.compress(frame(*[mark * 1000] * 2000), 0, mtime=0)

    (path := tmp_path / "a").write_bytes(version(b"o"))
    records = tfrio.read_records(path, on_damage=on_damage)
    seen = {next(records)}
    path.write_bytes(version(b"n"))
    with pytest.raises(tfrio.DataLossError, match="after it was opened"):
        seen.update(records)
    assert seen == {b"o" * 1000}


@pytest.mark.parametrize("change", ["replaced", "appended to"])
def test_a_reader_outlasts_a_change_that_leaves_its_bytes(tmp_path, change):
    (path := tmp_path / "a").write_bytes(gzip.compress(frame(*RECORDS), 0))
    records = tfrio.read_records(path)
    first = next(records)
    if change == "replaced":
        path.unlink()
    with path.open("ab") as file:
        file.write(gzip.compress(frame(b"new")))
    assert [first, *records] == RECORDS


def test_the_standard_zlib_is_enough(tmp_path):
    script = """
        import sys
        sys.modules["isal"] = sys.modules["zlib_ng"] = None
        import tfrio
        options = tfrio.TFRecordOptions("GZIP", compression_level=1)
        with tfrio.TFRecordWriter(sys.argv[1], options) as writer:
            writer.write("x")
        print(list(tfrio.read_records(sys.argv[1])))
    """
    assert run_python(script, tmp_path / "a") == "[b'x']\n"


@pytest.mark.peer
def test_tensorflow_reads_ours_and_we_read_its(tmp_path):
    require("tensorflow")
    for compression, level in itertools.product(["GZIP", "ZLIB"], [1, -1]):
        options = tfrio.TFRecordOptions(compression, compression_level=level)
        (tmp_path / f"{level}.{compression}").write_bytes(written(options))
    for records in ([], RECORDS[:100], [], RECORDS[100:]):
        with tfrio.TFRecordWriter(tmp_path / "appended.GZIP", "GZIP", append=True) as writer:
            for record in records:
                writer.write(record)
    script = """
        import sys
        import tensorflow as tf
        for path in sys.argv[1:]:
            with tf.io.TFRecordWriter(path + ".copy", path[-4:]) as writer:
                for record in tf.data.TFRecordDataset(path, path[-4:]):
                    writer.write(record.numpy())
    """
    run_python(script, *tmp_path.iterdir(), timeout=280)
    assert list(tfrio.read_records(tmp_path / "*.copy")) == RECORDS * 5
