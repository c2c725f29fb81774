import bz2
import gzip
import io
import itertools
import lzma
import os
import tarfile
import zipfile

import numpy as np
import pytest

import tfrio
from streams import COMPRESS, Trickle, flipped, payloads, read_until_error, read_with_damage
from support import frame, header, run_python, without_asan

# One flip turns the first length, 0x78, into a ZLIB signature.
RECORDS = [b"x" * 0x78, b"", b"hello", bytes(20), b"last"]
PLAIN = frame(*RECORDS)
STARTS = list(itertools.accumulate((len(record) + 16 for record in RECORDS), initial=0))


@pytest.fixture(params=["file", "stream"])
def source(request, tmp_path):
    def make(data):
        if request.param == "stream":
            return Trickle(data, 61)
        (tmp_path / "a").unlink(missing_ok=True)
        (tmp_path / "a").write_bytes(data)
        return tmp_path / "a"

    return make


def record_at(offset):
    return int(np.searchsorted(STARTS, offset, side="right")) - 1


def ranges(damage):
    return [(stretch.start, stretch.end) for stretch in damage]


@pytest.mark.slow
def test_every_flip_in_a_plain_file_costs_exactly_its_record(source):
    for bit in range(8 * len(PLAIN)):
        data, hit = flipped(PLAIN, bit), record_at(bit // 8)
        records, error = read_until_error(source(data))
        assert (records, error.record, error.offset) == (RECORDS[:hit], hit, STARTS[hit]), bit
        records, damage = read_with_damage(source(data))
        assert records == RECORDS[:hit] + RECORDS[hit + 1 :], bit
        assert ranges(damage) == [(STARTS[hit], STARTS[hit + 1])], bit


def test_every_cut_of_a_plain_file_is_reported_unless_between_records(source):
    for size in range(len(PLAIN)):
        whole = record_at(size)
        records, error = read_until_error(source(PLAIN[:size]))
        recovered, damage = read_with_damage(source(PLAIN[:size]))
        assert records == recovered == RECORDS[:whole]
        if size in STARTS:
            assert (error, damage) == (None, [])
        else:
            assert (error.record, error.offset) == (whole, STARTS[whole])
            assert "truncated" in str(error)
            assert ranges(damage) == [(STARTS[whole], size)]


@pytest.mark.slow
@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_no_flip_or_cut_of_a_compressed_file_gives_wrong_data_or_silent_loss(source, compression):
    sound = COMPRESS[compression](PLAIN)
    cuts = [sound[:size] for size in range(1, len(sound))]
    for data in cuts + [flipped(sound, bit) for bit in range(8 * len(sound))]:
        records, error = read_until_error(source(data))
        recovered, damage = read_with_damage(source(data))
        assert records == recovered == RECORDS[: len(records)]
        assert len(damage) == (error is not None)
        # Some bits, such as those of GZIP's time stamp, carry no data.
        assert error is not None or (records == RECORDS and data not in cuts)


def test_reading_goes_on_with_the_file_after_a_damaged_stream(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(flipped(PLAIN, 8 * STARTS[2])))
    (tmp_path / "b").write_bytes(gzip.compress(PLAIN))
    records, [damage] = read_with_damage(tmp_path)
    assert records == RECORDS[:2] + RECORDS
    assert damage[:3] == (str(tmp_path / "a"), STARTS[2], len(PLAIN))


@pytest.mark.parametrize(
    "junk",
    [
        bytes(3 << 20),
        np.random.default_rng(0).bytes(3 << 20),
        header(1 << 20) * 100_000 + bytes(2 << 20),
    ],
    ids=["zeros", "noise", "headers"],
)
def test_long_damage_is_one_stretch(tmp_path, junk):
    tail = payloads(1000, size=5000)
    (tmp_path / "a").write_bytes(PLAIN + junk + header(0)[:5] + frame(*tail))
    records, damage = read_with_damage(tmp_path / "a")
    assert records == RECORDS + tail
    assert ranges(damage) == [(len(PLAIN), len(PLAIN) + len(junk) + 5)]


def test_a_record_that_lost_bytes_does_not_take_its_successor(source):
    records, damage = read_with_damage(source(PLAIN[:20] + PLAIN[30:]))
    assert (records, ranges(damage)) == (RECORDS[1:], [(0, STARTS[1] - 10)])


def test_an_error_from_on_damage_ends_the_reading():
    def refuse(damage):
        raise KeyError(damage.start)

    records = tfrio.read_records(io.BytesIO(flipped(PLAIN, 8 * STARTS[1])), on_damage=refuse)
    assert next(records) == RECORDS[0]
    with pytest.raises(KeyError, match=str(STARTS[1])):
        next(records)


@pytest.mark.parametrize("compression", COMPRESS)
def test_a_failing_source_is_its_own_error_and_never_damage(compression):
    records, damage, seen = payloads(2000), [], []
    data = COMPRESS[compression](frame(*records))
    stream = Trickle(data[: len(data) // 2], 4096, ConnectionResetError("gone"))
    with pytest.raises(ConnectionResetError, match="gone"):
        seen.extend(tfrio.read_records(stream, on_damage=damage.append))
    assert (seen, damage) == (records[: len(seen)], [])
    assert len(seen) > 900


def test_the_limit_on_size_is_exact_and_can_be_skipped(source):
    assert read_until_error(source(PLAIN), max_record_size=0x78) == (RECORDS, None)
    records, error = read_until_error(source(PLAIN), max_record_size=0x77)
    assert records == []
    assert "max_record_size" in str(error)
    records, damage = read_with_damage(source(PLAIN), max_record_size=0x77)
    assert (records, ranges(damage)) == (RECORDS[1:], [(0, STARTS[1])])


@without_asan
def test_claimed_lengths_take_no_memory(tmp_path):
    for length in (2**31, 2**40, 2**64 - 1):
        for compression, compress in COMPRESS.items():
            (tmp_path / f"{length}{compression}").write_bytes(compress(header(length) + b"tiny"))
    zeros = gzip.compress(bytes(16 << 20))
    (tmp_path / "bomb").write_bytes(gzip.compress(header(3 << 30)) + zeros * 193)
    script = """
        import resource, sys
        import tfrio
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        features = {"x": tfrio.VarLenFeature("int64")}
        readers = [
            lambda path, **limit: list(tfrio.read_records(path, **limit)),
            lambda path, **limit: list(tfrio.read_records(open(path, "rb"), **limit)),
            lambda path, **limit: list(tfrio.read_batches(path, features, 8, threads=2, **limit)),
            lambda path, **limit: tfrio.count_records(path, check_crc=False, **limit),
        ]
        for path in sys.argv[1:]:
            for limit in [{}] if path.endswith("bomb") else [{}, {"max_record_size": 2**64}]:
                for read in readers:
                    try:
                        read(path, **limit)
                    except tfrio.DataLossError as error:
                        assert (error.path, error.record, error.offset) == (path, 0, 0)
                    else:
                        sys.exit(f"{path} was accepted")
        print("refused")
    """
    assert run_python(script, *tmp_path.iterdir(), env={"OPENBLAS_NUM_THREADS": "1"}) == "refused\n"


def archive(kind):
    stream = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stream, "w") as file:
            file.writestr("train.tfrecord", PLAIN)
    else:
        with tarfile.open(fileobj=stream, mode="w") as file:
            file.addfile(tarfile.TarInfo("train.tfrecord"))
    return stream.getvalue()


WRONG_FILES = [
    ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
    ("HTML", b"\n<!DOCTYPE html>\n<html><body>404</body></html>"),
    ("XML", b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>'),
    ("CSV", b"id,label\n1,cat\n"),
    ("CSV", b"HK,852\nJP,81\n"),
    ("TSV", "번호\t평\n1\t좋다\n".encode("utf-16")),
    ("JSON", b'{"id": 1}\n'),
    ("text", b"ok\n"),
    ("text", "한국어 문장 ".encode() * 100),
    ("Parquet", b"PAR1\x15\x04\x15\x10\x15\x14L\x15\x02\x15\x00\x12\x00\x00"),
    ("zip", archive("zip")),
    ("tar", archive("tar")),
    ("zstd", b"\x28\xb5\x2f\xfd\x04\x58" + PLAIN),
    ("snappy", b"\xff\x06\0\0sNaPpY" + PLAIN),
    ("snappy", b"\0\0\0\x40\xe5\x01\x04\x78\0\x09\x01" + PLAIN[8:]),
    ("bzip2", bz2.compress(PLAIN)),
    ("xz", lzma.compress(PLAIN)),
]


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize(("kind", "data"), WRONG_FILES, ids=[kind for kind, _ in WRONG_FILES])
def test_wrong_files_are_named(source, compression, kind, data):
    inside = "inside its GZIP compression " if compression else ""
    with pytest.raises(tfrio.DataLossError, match=f"file: {inside}it looks like .*{kind}"):
        tfrio.count_records(source(COMPRESS[compression](data)))


def test_verify_reports_on_every_file(tmp_path):
    (tmp_path / "a").write_bytes(PLAIN)
    assert tfrio.verify(tmp_path) == tfrio.Report(records=5, damage=[])
    (tmp_path / "b").write_bytes(flipped(PLAIN, 8 * 20)[:-1])
    (tmp_path / "c").write_bytes(gzip.compress(PLAIN)[:-1])
    records, damage = tfrio.verify(tmp_path)
    assert records == 5 + 3 + 5
    assert [(os.path.basename(path), start) for path, start, _, _ in damage] == [
        ("b", 0),
        ("b", STARTS[4]),
        ("c", len(PLAIN)),
    ]


def test_an_index_reveals_a_cut_between_records(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "a", index=True) as writer:
        for record in RECORDS:
            writer.write(record)
    assert tfrio.verify(tmp_path) == (5, [])
    os.truncate(tmp_path / "a", STARTS[3])
    report = tfrio.verify(tmp_path)
    assert (report.records, ranges(report.damage)) == (3, [(STARTS[3], len(PLAIN))])
    os.truncate(tmp_path / "a", STARTS[3] - 1)
    assert len(tfrio.verify(tmp_path).damage) == 1


def test_repair_copies_what_is_sound(tmp_path):
    (tmp_path / "a").write_bytes(damaged := flipped(PLAIN, 8 * STARTS[2]))
    report = tfrio.repair(tmp_path / "a", tmp_path / "b")
    assert (report.records, ranges(report.damage)) == (4, [(STARTS[2], STARTS[3])])
    assert (tmp_path / "b").read_bytes() == frame(*RECORDS[:2], *RECORDS[3:])
    assert (tmp_path / "a").read_bytes() == damaged


def test_repair_keeps_the_compression_unless_told(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(PLAIN)[:-3])
    tfrio.repair(tmp_path / "a", tmp_path / "b")
    assert gzip.decompress((tmp_path / "b").read_bytes()) == PLAIN
    tfrio.repair(tmp_path / "a", stream := io.BytesIO(), "")
    assert stream.getvalue() == PLAIN


def test_repair_refuses_its_source_under_any_name(tmp_path):
    (path := tmp_path / "a").write_bytes(PLAIN[:-1])
    (tmp_path / "link").symlink_to(path)
    with path.open("rb") as stream:
        for source, name in [(path, "a"), (path, "link"), (tmp_path, "a"), (stream, "a")]:
            with pytest.raises(ValueError, match="never changes its source"):
                tfrio.repair(source, tmp_path / name)
    assert path.read_bytes() == PLAIN[:-1]


def test_a_failed_repair_leaves_nothing(tmp_path):
    with pytest.raises(TimeoutError):
        tfrio.repair(Trickle(PLAIN, 100, TimeoutError()), tmp_path / "b")
    assert os.listdir(tmp_path) == []
