"""Parquet, records as input, shards, and the safety of the files on both sides."""

import datetime
import gzip
import json
import subprocess
import sys

import numpy as np
import pytest

import tfrio
from converting import assert_refused, convert, read_back, read_text_in_blocks_of, run_convert
from support import frame, require, run_python

require("pyarrow")

import pyarrow as pa  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402

EXAMPLES = [
    {"id": 2**62, "score": 0.1, "name": "Zoë", "image": b"\xff\0", "tags": [1, 2]},
    {"id": 2, "score": 3.0, "name": "", "image": b"text", "tags": np.array([], int)},
    {"id": 3, "late": [b"\xfe", b"b"]},
]


@pytest.fixture
def records(tmp_path):
    path = tmp_path / "in.tfrecord"
    path.write_bytes(frame(*map(tfrio.encode_example, EXAMPLES)))
    return path


def parquet_bytes(columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, row_group_size=1)
    return sink.getvalue().to_pybytes()


def decoded(path):
    return [repr(tfrio.decode_sequence_example(record)) for record in tfrio.read_records(path)]


@pytest.mark.parametrize("name", ["t.parquet", "T.PARQUET", "t.jsonl", "t.jsonl.gz"])
def test_examples_go_there_and_back(tmp_path, records, name):
    assert run_convert(records, tmp_path / name).err == ""
    assert run_convert(tmp_path / name, tmp_path / "back").err == ""
    assert read_back(tmp_path / "back") == read_back(records)


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_sequence_examples_go_there_and_back(tmp_path, name):
    with tfrio.TFRecordWriter(tmp_path / "in") as writer:
        writer.write_sequence_example({"id": 1}, {"a": [[0.1, 2.0], [3.0]], "b": [[b"\xff"]]})
        writer.write_sequence_example({"id": 2}, {"a": [[4.0]]})
    assert run_convert(tmp_path / "in", tmp_path / name).err == ""
    assert run_convert(tmp_path / name, tmp_path / "back").err == ""
    assert decoded(tmp_path / "back") == decoded(tmp_path / "in")


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_an_empty_file_goes_there_and_back(tmp_path, name):
    (tmp_path / "in").touch()
    assert "no rows" in run_convert(tmp_path / "in", tmp_path / name).err
    assert "no rows" in run_convert(tmp_path / name, tmp_path / "back").err
    assert read_back(tmp_path / "back") == []


def test_rows_without_columns_are_not_lost_silently(tmp_path):
    assert_refused(convert(tmp_path, "a\n1\n", "--drop", "a"), "no columns")
    assert_refused(convert(tmp_path, parquet_bytes({"a": [1]}), "--drop", "a"), "no columns")
    assert_refused(convert(tmp_path, "{}\n{}\n"), "no columns")
    (tmp_path / "in").write_bytes(frame(b"", b""))
    assert_refused(run_convert(tmp_path / "in", tmp_path / "t.jsonl"), "no keys")


def test_json_is_plain_where_it_can_be(tmp_path, records):
    run_convert(records, tmp_path / "out", "--to", "jsonl", "--drop", "id")
    first = json.loads((tmp_path / "out").read_bytes().splitlines()[0])
    assert first == {"score": 0.1, "name": "Zoë", "image": {"b64": "/wA="}, "tags": [1, 2]}


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_halves_of_a_character_in_two_records_are_not_text(tmp_path, name):
    halves = [b"", b"Zo\xc3", b"\xab", b""]
    with tfrio.TFRecordWriter(tmp_path / "in") as writer:
        writer.write_batch({"halves": halves, "whole": ["", "Zoë", "ë", ""]})
    said = run_convert(tmp_path / "in", tmp_path / name).out
    assert said.split()[:4] == ["halves", "bytes", "whole", "string"]
    run_convert(tmp_path / name, tmp_path / "back")
    assert read_back(tmp_path / "back") == read_back(tmp_path / "in")


def test_json_keeps_every_bit_of_a_float(tmp_path):
    bits = np.random.default_rng(0).integers(2**32, size=5000, dtype=np.uint32)
    # The shortest digits of the last come back as its neighbour by way of float64.
    floats = np.append(bits, np.uint32([1, 0x7F7FFFFF, 0x80000000, 0x15AE43FD])).view(np.float32)
    floats = floats[np.isfinite(floats)]
    with tfrio.TFRecordWriter(tmp_path / "in") as writer:
        writer.write_example({"x": floats})
    run_convert(tmp_path / "in", tmp_path / "t.jsonl")
    back = np.float32(json.loads((tmp_path / "t.jsonl").read_text())["x"])
    assert back.tobytes() == floats.tobytes()


def test_sparse_records_keep_their_rows_when_their_keys_are_dropped(tmp_path):
    rows = [{"dropped": 1}] * 200 + [{f"k{n}": [f"text {n}", ""]} for n in range(1100)]
    with tfrio.TFRecordWriter(tmp_path / "in") as writer:
        for row in rows:
            writer.write_example(row)
    run_convert(tmp_path / "in", tmp_path / "t.jsonl", "--drop", "dropped")
    lines = (tmp_path / "t.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{}] * 200 + rows[200:]


def test_a_key_of_the_last_record_is_kept(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "in") as writer:
        writer.write_batch({"id": np.arange(5000)})
        writer.write_example({"late": "here"})
    run_convert(tmp_path / "in", tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist()[-1] == {"id": None, "late": "here"}


def test_parquet_types(tmp_path):
    columns = {
        "n": pa.array([1, None], pa.uint8()),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "vector": pa.array([[0.5, 1], [2, 3]], pa.list_(pa.float64(), 2)),
        "box": [{"w": True}, None],
    }
    assert convert(tmp_path, parquet_bytes(columns), name="no-extension").records == [
        {"n": [1], "kind": [b"a"], "vector": [0.5, 1], "box.w": [1]},
        {"kind": [b"b"], "vector": [2, 3]},
    ]


def test_parquet_dates_need_a_type(tmp_path):
    content = parquet_bytes({"day": [datetime.date(1970, 1, 3)]})
    assert_refused(convert(tmp_path, content), "column 'day'", "--type day=string")
    assert convert(tmp_path, content, "--type", "day=string").records == [{"day": [b"1970-01-03"]}]
    assert convert(tmp_path, content, "--type", "day=int64").records == [{"day": [2]}]


def test_parquet_doubles(tmp_path):
    content = parquet_bytes({"x": [[0.5], [1700000000.5]]})
    assert convert(tmp_path, content).records == [{"x": [0.5]}, {"x": [1700000000.0]}]
    assert_refused(convert(tmp_path, content, "--type", "x=int64"), "column 'x'")
    assert_refused(convert(tmp_path, content[:-20]), "table.csv", "Parquet")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_several_files_are_one_table(tmp_path, suffix):
    for index, x in enumerate([1, 2.5]):
        texts = {"csv": f"x\n{x}\n".encode(), "jsonl": json.dumps({"x": x}).encode()}
        (tmp_path / f"{index}.{suffix}").write_bytes(texts.get(suffix, parquet_bytes({"x": [x]})))
    run_convert(tmp_path / f"*.{suffix}", tmp_path / "out")
    assert repr(read_back(tmp_path / "out")) == "[{'x': [1.0]}, {'x': [2.5]}]"


def test_a_table_to_compressed_shards(tmp_path):
    (tmp_path / "t.csv").write_text("n\n1\n2\n3\n4\n")
    run_convert(tmp_path / "t.csv", tmp_path / "out", "--shards", 2, "--compression", "GZIP")
    shards = [tmp_path / f"out-0000{i}-of-00002" for i in range(2)]
    assert [len(read_back(shard)) for shard in shards] == [2, 2]
    assert sorted(record["n"] for record in read_back(shards)) == [[1], [2], [3], [4]]
    assert all(shard.read_bytes().startswith(b"\x1f\x8b") for shard in shards)


def test_any_records_are_recompressed_and_resharded(tmp_path):
    payloads = [b"not an Example", b"", b"\xff"]
    (tmp_path / "a").write_bytes(frame(*payloads))
    assert "3 records" in run_convert(tmp_path / "a", tmp_path / "b.gz").out
    assert gzip.decompress((tmp_path / "b.gz").read_bytes()) == frame(*payloads)
    run_convert(tmp_path / "b.gz", tmp_path / "c", "--shards", 3, "--compression", "zlib")
    run_convert(tmp_path / "c@3", tmp_path / "d")
    assert (tmp_path / "d").read_bytes() == frame(*payloads)


def test_records_are_copied_without_pyarrow(tmp_path, records):
    script = """
        import importlib.metadata, sys
        sys.modules["pyarrow"] = None
        main = importlib.metadata.distribution("tfrio").entry_points["tfrio"].load()
        print(main(["convert", *sys.argv[1:]]), main(["convert", sys.argv[1], "t.parquet"]))
    """
    assert run_python(script, records, tmp_path / "copy").splitlines()[-1] == "0 1"
    assert (tmp_path / "copy").read_bytes() == records.read_bytes()


def test_standard_input(tmp_path):
    command = [sys.executable, "-m", "tfrio", "convert", "-", tmp_path / "out"]
    subprocess.run(command, input=b"a,b\n1,x\n", check=True, capture_output=True)
    assert read_back(tmp_path / "out") == [{"a": [1], "b": [b"x"]}]


def test_urls(tmp_path):
    require("fsspec")
    import fsspec

    folder = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe(f"{folder}/t.csv", b"a\n1\n")
    for source, destination in [("t.csv", "t"), ("t", "t.parquet"), ("t.parquet", "back")]:
        assert run_convert(f"{folder}/{source}", f"{folder}/{destination}").err == ""
    assert read_back(f"{folder}/back") == [{"a": [1]}]
    assert_refused(run_convert(f"{folder}/t", f"{folder}/t"), "would replace the input")


def test_the_input_is_never_replaced(tmp_path, records):
    before = records.read_bytes()
    (tmp_path / "link").symlink_to(records)
    for destination in [records, tmp_path / "link", f"{tmp_path}/./in.tfrecord"]:
        assert_refused(run_convert(records, destination, "--compression", "gzip"), "would replace")
    assert records.read_bytes() == before

    run_convert(records, tmp_path / "s", "--shards", 2)
    assert_refused(run_convert(tmp_path / "s@2", tmp_path / "s", "--shards", 3), "would replace")
    assert len(read_back(tmp_path / "s@2")) == 3


@pytest.mark.parametrize("output", [["old"], ["old", "--to", "parquet"], ["old", "--shards", "2"]])
def test_damaged_input_changes_nothing(tmp_path, records, output):
    records.write_bytes(records.read_bytes()[:-3])
    (tmp_path / "old").write_bytes(b"old")
    assert_refused(run_convert(records, tmp_path / output[0], *output[1:]), "record 2")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.tfrecord", "old"]
    assert (tmp_path / "old").read_bytes() == b"old"


def test_a_late_failure_leaves_no_shards(tmp_path, monkeypatch):
    read_text_in_blocks_of(64, monkeypatch)
    result = convert(tmp_path, "x\n" + "1.5\n" * 100 + "1e39\n", "--shards", 2)
    assert_refused(result, "beyond the range of float32")
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (["t.csv"], "cannot convert tfrecord to csv"),
        (["t.parquet", "--shards", "2"], "--shards does not apply"),
        (["t", "--type", "id=string"], "--type does not apply"),
        (["t", "--type", "id=float64"], "COLUMN=float32"),
        (["t", "--shards", "0"], "from 1 up"),
        (["t", "--encoding", "klingon"], "not a known text encoding"),
    ],
)
def test_wrong_usage(tmp_path, records, output, words):
    result = run_convert(records, tmp_path / output[0], *output[1:])
    assert result.status == 2
    assert words in result.err
