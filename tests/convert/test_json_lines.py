"""What JSON Lines can hold beyond a flat table."""

import gc
import math

import pytest

from converting import assert_refused, convert, read_text_in_blocks_of, typed
from support import require

require("pyarrow")


@pytest.fixture(params=[2**20, 8], ids=["one block", "many blocks"])
def from_lines(request, monkeypatch, tmp_path):
    read_text_in_blocks_of(request.param, monkeypatch)
    return lambda lines, *options: convert(tmp_path, "\n".join(lines), *options, name="t.jsonl")


def objects(*values):
    return [f'{{"x": {value}}}' for value in values]


@pytest.mark.parametrize(
    ("values", "options", "lists"),
    [
        (["1", "null", "3"], [], [[1], None, [3]]),
        (["1", "2.5", "NaN", "-Infinity"], [], [[1.0], [2.5], [math.nan], [-math.inf]]),
        (["true", "false"], [], [[1], [0]]),
        (['"007"', '""', '"NA"'], [], [[b"007"], [b""], [b"NA"]]),
        (
            ['"2024-03-15"', '"2024-03-15T10:00:00Z"'],
            [],
            [[b"2024-03-15"], [b"2024-03-15T10:00:00Z"]],
        ),
        (['["2024-03-15"]'], [], [[b"2024-03-15"]]),
        (["1", 2**64 + 1, "1.50"], [], [[b"1"], [b"18446744073709551617"], [b"1.50"]]),
        (["[]", "[1, 2]", "null", "[0.5]"], [], [[], [1.0, 2.0], None, [0.5]]),
        (['{"b64": "/wA="}', '{"b64": ""}', "null"], [], [[b"\xff\0"], [b""], None]),
        (["1.50", '"a"', "true"], ["--type", "x=string"], [[b"1.50"], [b"a"], [b"true"]]),
        (['"1"', "2", "3.0"], ["--type", "x=int64"], [[1], [2], [3]]),
        ([2**53 + 1, "3.0"], ["--type", "x=int64"], [[2**53 + 1], [3]]),
        (["[1]", '["2.5"]'], ["--type", "x=float32"], [[1.0], [2.5]]),
        (["1", '"n/a"', "2"], ["--null", "n/a"], [[1], None, [2]]),
        (["9", "0.5", '"9"'], ["--null", "9", "--null", "0.5"], [[9.0], [0.5], None]),
        (["[1, true]", "[]", "[false]"], ["--type", "x=int64"], [[1, 1], [], [0]]),
        (['["a", "1"]', "[]"], [], [[b"a", b"1"], []]),
        (["1", "2", -(2**63)], [], [[1], [2], [-(2**63)]]),
        (["1", "2", 2**63], [], [[b"1"], [b"2"], [b"9223372036854775808"]]),
        (["0.5", '"NA"', "0.0"], ["--type", "x=float32"], [[0.5], None, [0.0]]),
    ],
)
def test_values(from_lines, values, options, lists):
    result = from_lines(objects(*values), *options)
    assert result.err == ""
    assert typed(result.records) == typed([{} if x is None else {"x": x} for x in lists])


def test_keys_come_and_go(from_lines):
    result = from_lines(
        ['{"a": 1}', "{}", "{}", "{}", "{}", '{"b": {"c": "x", "d": {"e": 2}}}', '{"b": null}']
    )
    assert result.records == [{"a": [1]}, {}, {}, {}, {}, {"b.c": [b"x"], "b.d.e": [2]}, {}]


def test_what_no_record_holds_can_be_dropped(from_lines):
    lines = ['{"a": 1, "boxes": [{"w": 2}], "meta": {"k": 1}}']
    assert_refused(from_lines(lines), "column 'boxes'", "--drop boxes")
    assert from_lines(lines, "--drop", "boxes", "--drop", "meta").records == [{"a": [1]}]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"x": "two"}', "key 'x' holds text ('two'), but a number on an earlier line"),
        ('{"x": [2]}', "key 'x' holds a number in a list"),
        ('{"x": 2,}', "not one JSON object"),
        ('{"x": 2', "not one JSON object"),
        ("// comment", "not one JSON object"),
        ('{"x": 2, "x": 3}', "key 'x' appears twice"),
        ('[{"x": 2}]', "JSON array"),
        ("null", "expected a JSON object"),
    ],
)
def test_a_bad_line_is_named(from_lines, line, words):
    assert_refused(from_lines(['{"x": 1}', "", line, '{"x": 3}']), "t.jsonl: line 3", words)


@pytest.mark.parametrize("value", ["[1, null]", "[null, 1]", "1e39", "1e999"])
def test_a_value_that_would_be_lost_is_refused(from_lines, value):
    assert_refused(from_lines(objects(value)), "'x'")


def test_numbers_in_quotes_stay_text_unless_a_type_is_given(from_lines):
    lines = ['{"x": "1", "y": "7", "z": "1"}', '{"x": "2.5", "y": "", "z": "one"}']
    assert [record["x"] for record in from_lines(lines).records] == [[b"1"], [b"2.5"]]
    assert from_lines(lines, "--type", "x=float32", "--type", "y=string").records == [
        {"x": [1.0], "y": [b"7"], "z": [b"1"]},
        {"x": [2.5], "y": [b""], "z": [b"one"]},
    ]


@pytest.mark.slow
def test_a_key_costs_no_object_that_the_garbage_collector_walks(tmp_path, monkeypatch):
    """Its walks made ten times the keys cost twenty times as much."""
    counts = []

    def count_objects(types):
        gc.collect()
        counts.append(len(gc.get_objects()))

    monkeypatch.setattr("tfrio._cli.convert.say_types", count_objects)
    for keys in (10, 2000):
        convert(tmp_path, "".join(f'{{"a{n}": {n}, "b{n}": ["x"]}}\n' for n in range(keys)))
    assert counts[1] - counts[0] < 200
