"""From TFRecord to TFRecord: --shuffle, --slice and --drop."""

import collections
import gzip
import itertools
import os
import tempfile
import tracemalloc

import numpy as np
import pytest

import tfrio
from converting import assert_refused, run_convert
from support import frame
from tfrio._cli.convert import editing

PAYLOADS = [b"%d" % n for n in range(200)]


@pytest.fixture
def edit(tmp_path):
    def edit(payloads, *options):
        (tmp_path / "in").write_bytes(gzip.compress(frame(*payloads)))
        (tmp_path / "out").unlink(missing_ok=True)
        result = run_convert(tmp_path / "in", tmp_path / "out", *options)
        assert (tmp_path / "out").exists() == (result.status == 0)
        written = None if result.status else list(tfrio.read_records(tmp_path / "out"))
        return result._replace(records=written)

    return edit


@pytest.fixture
def little_memory(monkeypatch, tmp_path):
    """Makes a shuffle use the disk, in the folder that is returned."""
    monkeypatch.setattr(editing, "_SHUFFLED_IN_MEMORY", 150)
    monkeypatch.setattr(editing, "_PILES", 3)
    (tmp_path / "piles").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "piles"))
    return tmp_path / "piles"


def test_a_seed_fixes_the_order(edit):
    shuffled = edit(PAYLOADS, "--shuffle").records
    assert shuffled != PAYLOADS
    assert sorted(shuffled) == sorted(PAYLOADS)
    assert edit(PAYLOADS, "--shuffle", "--seed", 0).records == shuffled
    assert edit(PAYLOADS, "--shuffle", "--seed", 2**40).records != shuffled


@pytest.mark.slow
def test_every_order_is_as_likely_on_disk(little_memory):
    records, random = PAYLOADS[:4], np.random.RandomState(0)
    orders = collections.Counter(
        tuple(editing._shuffled(iter(records), random)) for _ in range(480)
    )
    assert set(orders) == set(itertools.permutations(records))
    # With 23 degrees of freedom, chance gives more than this once in a thousand.
    assert sum((count - 20) ** 2 / 20 for count in orders.values()) < 49.7


def test_a_shuffle_holds_no_more_than_its_share(monkeypatch):
    monkeypatch.setattr(editing, "_SHUFFLED_IN_MEMORY", 2**20)
    monkeypatch.setattr(editing, "_PILES", 4)
    records = (n.to_bytes(2, "big") * 5000 for n in range(2000))
    tracemalloc.start()
    try:
        firsts = [record[:2] for record in editing._shuffled(records, np.random.RandomState(0))]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(firsts) == len(set(firsts)) == 2000
    assert peak < 5 * 2**20


def test_records_larger_than_the_memory_are_shuffled(edit, little_memory):
    payloads = [bytes([n]) * 1000 for n in range(10)]
    assert sorted(edit(payloads, "--shuffle").records) == payloads


@pytest.mark.parametrize("cut", ["150", "75%", "-50", "-25%", "74.9%"])
def test_two_slices_of_one_shuffle_are_a_split(edit, little_memory, monkeypatch, cut):
    monkeypatch.setattr(editing, "_SHUFFLED_IN_MEMORY", 3000)
    whole = edit(PAYLOADS, "--shuffle").records
    assert edit(PAYLOADS, "--shuffle", f"--slice=:{cut}").records == whole[:150]
    assert edit(PAYLOADS, "--shuffle", f"--slice={cut}:").records == whole[150:]
    assert os.listdir(little_memory) == []


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("3:5", slice(3, 5)),
        (":", slice(None)),
        ("10%:30", slice(20, 30)),
        (f"1:{2**70}", slice(1, None)),
    ],
)
def test_slices(edit, text, kept):
    assert edit(PAYLOADS, "--slice", text).records == PAYLOADS[kept]


def test_an_empty_slice_is_reported(edit):
    result = edit(PAYLOADS, "--slice", "500:")
    assert result.records == []
    assert "the slice has no rows" in result.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--slice", "5"], "expected A:B"),
        (["--slice", "0.5:"], "expected A:B"),
        (["--slice", ":101%"], "over 100"),
        (["--seed", "1"], "--seed needs --shuffle"),
        (["--shuffle", "--to", "jsonl"], "--shuffle does not apply"),
    ],
)
def test_wrong_usage(edit, options, words):
    result = edit(PAYLOADS, *options)
    assert result.status == 2
    assert words in result.err


def field(number, *parts):
    content = b"".join(parts)
    return bytes([number << 3 | 2, len(content)]) + content


def entry(key, feature):
    return field(1, field(1, key), field(2, feature))


def test_other_features_keep_their_bytes(edit):
    # An encoder would pack these integers, shorten the second, and sort the keys.
    unpacked = entry(b"z", field(3, b"\x08\x01\x08\x82\x00"))
    no_kind, mention = entry(b"none", b""), entry(b"a", field(1, field(1, b"secret")))
    secret = entry(b"secret", field(3, b"\x08\x07"))
    steps = entry(b"steps", field(1, field(3, b"\x08\x01")))
    given = [
        field(1, unpacked, secret, no_kind, secret, mention),
        field(1, mention, unpacked),
        field(1, secret) + field(2, steps, entry(b"frames", b"")),
        b"",
    ]
    assert edit(given, "--drop", "secret", "--drop", "frames").records == [
        field(1, unpacked, no_kind, mention),
        given[1],
        field(1) + field(2, steps),
        b"",
    ]


def test_dropping_does_not_change_the_order(edit, little_memory):
    def examples(**more):
        return [tfrio.encode_example({"id": n, **more}) for n in range(20)]

    dropped = edit(examples(text="x" * 100), "--shuffle", "--drop", "text").records
    kept = edit(examples(text="x" * 100), "--shuffle").records
    assert dropped == [examples()[tfrio.decode_example(record)["id"][0]] for record in kept]


def test_a_key_that_no_record_has(edit):
    examples = [tfrio.encode_example({"a": 1}), tfrio.encode_example({"b": 1})]
    assert_refused(edit(examples, "--drop", "c"), "--drop names 'c'")
    assert_refused(edit(examples, "--drop", "c", "--slice", ":1"), "--drop names 'c'")
    result = edit(examples, "--drop", "b", "--slice", ":1")
    assert (result.records, result.err) == (examples[:1], "")


def test_a_key_cannot_be_dropped_from_other_records(edit):
    assert_refused(edit([b"\xff name"], "--drop", "name"), "--drop needs Examples")


def test_damage_leaves_no_piles(tmp_path, little_memory):
    (tmp_path / "in").write_bytes(frame(*PAYLOADS)[:-1])
    assert_refused(run_convert(tmp_path / "in", tmp_path / "out", "--shuffle"), "record 199")
    assert sorted(os.listdir(tmp_path)) == ["in", "piles"]
    assert os.listdir(little_memory) == []


def test_an_output_named_as_a_set_of_shards(tmp_path):
    (tmp_path / "in").write_bytes(frame(*PAYLOADS))
    assert "in 2 shards" in run_convert(tmp_path / "in", tmp_path / "out@2.gz").out
    for number in range(2):
        stored = (tmp_path / f"out-0000{number}-of-00002.gz").read_bytes()
        assert gzip.decompress(stored) == frame(*PAYLOADS[number::2])
    assert len(os.listdir(tmp_path)) == 3
    assert_refused(run_convert(tmp_path / "out@2.gz", tmp_path / "out@3.gz"), "would replace")
    assert_refused(run_convert(tmp_path / "in", tmp_path / "o@2", "--shards", 3), "names 2 shards")
