"""Records inside a damaged record's payload are not the file's own."""

import io

import pytest

import tfrio
from streams import Trickle, flipped, read_with_damage
from support import frame

INNER = frame(*[b"inner record %d" % number for number in range(6)])
PAYLOADS = {
    "a file": INNER,
    "an Example": tfrio.encode_example({"a": 1, "file": INNER, "more": [INNER, b"x"], "z": 2}),
}
FIRST = frame(b"first")

payloads = pytest.mark.parametrize("payload", PAYLOADS.values(), ids=PAYLOADS)
endings = pytest.mark.parametrize("later", [[], [b"last", b"very last"]], ids=["last", "not last"])


def recovered(data):
    records, damage = read_with_damage(io.BytesIO(data))
    assert damage and read_with_damage(Trickle(data, 61))[0] == records
    return records


@payloads
@endings
def test_a_flip_anywhere_in_the_outer_record(payload, later):
    data = frame(b"first", payload, *later)
    for byte in range(len(FIRST), len(FIRST) + len(payload) + 16):
        assert recovered(flipped(data, 8 * byte + byte % 8)) == [b"first", *later], byte


@payloads
@endings
@pytest.mark.parametrize("size", [2, 8, 12])
def test_a_header_that_is_overwritten(payload, later, size):
    data = FIRST + b"\xee" * size + frame(payload, *later)[size:]
    assert recovered(data) == [b"first", *later]


@endings
def test_a_header_that_is_overwritten_with_part_of_the_inner_file(later):
    assert recovered(FIRST + bytes(50) + frame(INNER, *later)[50:]) == [b"first", *later]


@payloads
def test_a_cut_anywhere_in_the_outer_record(payload):
    outer = frame(payload)
    for size in range(1, len(outer)):
        assert recovered(FIRST + outer[:size]) == [b"first"], size


@pytest.mark.parametrize("change", [b"", b"inserted" * 3], ids=["lost", "inserted"])
def test_bytes_that_are_lost_or_inserted_in_the_inner_file(change):
    outer = frame(INNER, b"last")
    assert recovered(FIRST + outer[:90] + change + outer[95:]) == [b"first", b"last"]


def test_the_records_after_one_that_lost_more_bytes_than_they_have_are_kept():
    outer = frame(bytes(1000), b"last")
    assert recovered(FIRST + outer[:100] + outer[900:]) == [b"first", b"last"]


def test_repair_copies_none_of_a_large_inner_file(tmp_path):
    data = frame(b"first", frame(*[bytes(1 << 20)] * 20), b"last")
    (tmp_path / "outer").write_bytes(flipped(data, 8 * len(FIRST)))
    assert tfrio.repair(tmp_path / "outer", tmp_path / "mended").records == 2
    assert (tmp_path / "mended").read_bytes() == frame(b"first", b"last")
