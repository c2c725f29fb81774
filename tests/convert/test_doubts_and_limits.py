"""What a conversion will not guess, the second spellings that it accepts, and its limits."""

import gzip
import json
import math

import numpy as np
import pytest

import tfrio
from converting import (
    assert_refused,
    column,
    convert,
    read_back,
    read_text_in_blocks_of,
    run_convert,
    typed,
)
from support import require

require("pyarrow")

import pyarrow as pa  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402


def table(form, values):
    if form == "csv":
        return "n,x\n" + "".join(f"1,{'' if x is None else x}\n" for x in values)
    if form == "jsonl":
        return "".join(json.dumps({"x": x}) + "\n" for x in values)
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"x": values}), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("values", "stored"),
    [
        ([123456789.0, None, 123456790.0, 5.0], [123456789, None, 123456790, 5]),
        ([123456789, 5.0, math.nan], [123456789, 5, None]),
        ([*[5.0] * 1500, 2.0**53 - 1], [*[5] * 1500, 2**53 - 1]),
        ([1700000060.25, None, 1700000061.5], [b"1700000060.25", None, b"1700000061.5"]),
        ([2.0**30, None, 1e12, 5.0], [2.0**30, None, float(np.float32(1e12)), 5.0]),
        ([*[123456789.0] * 1500, 0.5], [*[123456792.0] * 1500, 0.5]),
    ],
    ids=["ids", "ids and NaN", "a late id", "times", "round numbers", "a late fraction"],
)
def test_ids_and_times_keep_every_digit(tmp_path, monkeypatch, form, values, stored):
    read_text_in_blocks_of(2**10, monkeypatch)
    result = convert(tmp_path, table(form, values))
    assert (repr(column(result, "x")), result.err) == (repr(stored), "")


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_rounding_can_be_asked_for(tmp_path, form):
    result = convert(tmp_path, table(form, [123456789.0, None]), "--type", "x=float32")
    assert (column(result, "x"), result.err) == ([123456792.0, None], "")
    assert_refused(convert(tmp_path, table(form, [0.5, 1e39])), "'x'", "range of float32")


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_ids_in_lists_keep_every_digit(tmp_path, form):
    result = convert(tmp_path, table(form, [[1, 123456789, 2**30], [], [2.0]]))
    assert typed(result.records) == typed([{"x": [1, 123456789, 2**30]}, {"x": []}, {"x": [2]}])


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("width height\n1.5 0.25\n", "--delimiter ' '"),
        ('id  name\n1   "Ann Lee"\n20  Bob\n', "--delimiter ' '"),
        ("Sizes\na^b\n1^2\n", "--delimiter '^'"),
    ],
)
def test_one_column_that_may_be_several(tmp_path, text, remedy):
    assert_refused(convert(tmp_path, text), "the table has one column", remedy)
    assert len(convert(tmp_path, text, "--delimiter", ",").records) == text.count("\n") - 1


def test_a_stray_comma_is_not_taken_for_one_that_ends_each_row(tmp_path):
    text = "id,name,note\n1,Ann,x\n2,Smith, John,\n3,Eve,y\n"
    assert_refused(convert(tmp_path, text), "line 3: expected 3 cells")


def test_a_file_that_is_only_named_as_compressed(tmp_path):
    assert convert(tmp_path, "a,b\n1,2\n", name="t.csv.gz").records == [{"a": [1], "b": [2]}]


def test_a_byte_order_mark_is_no_part_of_a_name(tmp_path):
    result = convert(tmp_path, "a,b\n1,2\n".encode("utf-8-sig"), "--encoding", "utf-8")
    assert result.records == [{"a": [1], "b": [2]}]


def test_a_bad_byte_far_down_is_placed(tmp_path):
    content = gzip.compress(b"a,b\r\n" + b"1,x\r\n" * 9000 + b"2,\xe9\r\n")
    assert_refused(convert(tmp_path, content), "line 9002:", "--encoding")


def test_a_quote_that_stays_open_is_refused_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("tfrio._cli.convert.rows._MAX_CELL_SIZE", 100)
    content = b'a,b\n0,w\n1,"x\n' + b"2,y\n" * 50_000 + b"\xff, which is never read\n"
    assert_refused(convert(tmp_path, content), "line 3:", "--quoting none")


@pytest.mark.parametrize(
    ("values", "lists"),
    [
        (['{"base64": "/wA="}', '{"b64": "/w=="}'], [[b"\xff\0"], [b"\xff"]]),
        (['["a", {"base64": "/w=="}]', '["b"]'], [[b"a", b"\xff"], [b"b"]]),
        (['"NaN"', "1", '"-Infinity"'], [[math.nan], [1.0], [-math.inf]]),
        (['[0.5, "NaN(0x7fa00001)", "Infinity", NaN]'], [[0.5, math.nan, math.inf, math.nan]]),
        (['"NaN"', '"Infinity"'], [[b"NaN"], [b"Infinity"]]),
        (['"NaN"', '"words"'], [[b"NaN"], [b"words"]]),
    ],
)
def test_the_spellings_of_head_are_accepted(tmp_path, values, lists):
    result = convert(tmp_path, "".join(f'{{"x": {value}}}\n' for value in values))
    assert result.err == ""
    assert typed(result.records) == typed([{"x": x} for x in lists])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"x": {"b64": "?"}}', "key 'x'"),
        ('{"x": "\\ud800"}', "surrogate"),
        ('{"x": [[[1]]]}', "--drop x"),
        ('{"a.b": 1, "a": {"b": 2}}', "two keys become the column 'a.b'"),
        pytest.param('{"x":' * 100_000, "recursion", id="deep"),
    ],
)
def test_json_that_no_record_holds(tmp_path, line, words):
    assert_refused(convert(tmp_path, f'{{"y": 1}}\n{line}\n'), "line 2", words)


def test_sparse_keys_go_to_json_lines_but_not_to_parquet(tmp_path):
    rows = [{"id": n, f"k{n}": n} for n in range(1001)]
    with tfrio.TFRecordWriter(tmp_path / "in") as writer:
        for row in rows:
            writer.write_example(row)
    assert_refused(run_convert(tmp_path / "in", tmp_path / "t.parquet"), "1,002 keys", "JSON Lines")
    assert run_convert(tmp_path / "in", tmp_path / "t.jsonl").err == ""
    assert list(map(json.loads, (tmp_path / "t.jsonl").read_text().splitlines())) == rows


def test_parquet_files_of_different_types(tmp_path):
    columns = [pa.array([2**24 + 1]), pa.array([0.5], pa.float32()), pa.array(["a"])]
    paths = [tmp_path / f"{n}.parquet" for n in range(3)]
    for path, values in zip(paths, columns, strict=True):
        pq.write_table(pa.table({"x": values}), path)
    run_convert(*paths[:2], tmp_path / "out")
    assert repr(read_back(tmp_path / "out")) == "[{'x': [16777216.0]}, {'x': [0.5]}]"
    assert_refused(run_convert(*paths, tmp_path / "out"), "2.parquet", "Field x", "--type")


def test_a_file_that_grows_between_the_two_passes(tmp_path, monkeypatch):
    def append_a_line(types):
        with open(tmp_path / "t.jsonl", "a") as file:
            file.write('{"x": "text"}\n')

    monkeypatch.setattr("tfrio._cli.convert.say_types", append_a_line)
    assert_refused(convert(tmp_path, '{"x": 1}\n', name="t.jsonl"), "has grown")


@pytest.mark.parametrize(("value", "dtype"), [("a", object), (1, "int64"), (0.5, "float32")])
def test_an_empty_list_has_the_kind_of_its_key(tmp_path, value, dtype):
    convert(tmp_path, table("jsonl", [[], [value]]))
    first = next(tfrio.read_records(tmp_path / "out.tfrecord"))
    assert first == tfrio.encode_example({"x": np.empty(0, dtype)})


def test_booleans_can_be_floats(tmp_path):
    result = convert(tmp_path, table("jsonl", [True, False]), "--type", "x=float32")
    assert repr(column(result, "x")) == "[1.0, 0.0]"
