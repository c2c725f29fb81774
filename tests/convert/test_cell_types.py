"""The type that a column of text gets, and what is said about it."""

import math

import numpy as np
import pytest

from converting import assert_refused, column, convert, read_text_in_blocks_of, typed


def convert_cells(folder, cells, *options, delimiter=","):
    rows = [f'row{delimiter}"{cell}"\n' for cell in cells]
    return convert(folder, f"name{delimiter}x\n" + "".join(rows), *options)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "-3"], [1, None, -3]),
        (["+1", "-1", "−2"], [1, -1, -2]),
        ([2**63 - 1, -(2**63)], [2**63 - 1, -(2**63)]),
        (["1", "2.5", ".5", "1e3", "2."], [1.0, 2.5, 0.5, 1000.0, 2.0]),
        (["1.125"], [1.125]),
        (["1", "NaN", "-inf"], [1.0, math.nan, -math.inf]),
        (["true", "FALSE", "True"], [1, 0, 1]),
        (["", ""], [None, None]),
    ],
)
def test_numbers(tmp_path, cells, values):
    result = convert_cells(tmp_path, cells)
    assert repr(column(result, "x")) == repr(values)
    assert result.err == ""


@pytest.mark.parametrize(
    "cells",
    [
        ["US", "NA", "null"],
        ["NA"],
        ["Nan", "Infinity"],
        ["12", "007"],
        ["02134", "90210", "K1A 0B1"],
        ["good", "bad", "10", "-"],
        ["1", str(2**63)],
        ["1.5", str(-(2**63) - 1)],
        ["+4930123456"],
        ["0x1F", "0x20"],
        ["2024-03-15", "31.01.2024", "01/02/2024"],
        [" padded ", "text"],
    ],
)
def test_text_stays_as_it_is(tmp_path, cells):
    result = convert_cells(tmp_path, cells)
    assert column(result, "x") == [cell.encode() for cell in cells]
    assert result.err == ""


def test_the_schema_is_printed(tmp_path):
    lines = convert(tmp_path, "a,b,c\n1,1.5,x\n").out.splitlines()
    assert [line.split() for line in lines[:3]] == [
        ["a", "int64"],
        ["b", "float32"],
        ["c", "string"],
    ]
    assert lines[3].startswith("wrote 1 record to")


def test_na_among_numbers_is_no_value(tmp_path):
    result = convert_cells(tmp_path, ["1", "NA", "3"])
    assert repr(column(result, "x")) == "[1, None, 3]"
    assert result.err == ""


@pytest.mark.parametrize(
    ("odd", "remedy"),
    [
        ("?", "--null '?'"),
        ("#DIV/0!", "--null '#DIV/0!'"),
        ("1,234.5", "--thousands ','"),
        ("1.234.567", "--thousands '.'"),
        ("(12)", "plain numbers"),
        ("１２", "plain numbers"),
        ("2,5", "--decimal"),
    ],
)
def test_an_odd_cell_among_numbers_is_named(tmp_path, odd, remedy):
    result = convert_cells(tmp_path, ["1.50", odd, "3"])
    assert_refused(result, "line 3: column 'x'", repr(odd), remedy, "--type x=string")
    result = convert_cells(tmp_path, ["1.50", odd, "3"], "--type", "x=string")
    assert column(result, "x") == [b"1.50", odd.encode(), b"3"]


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "NA", "NA", "1", "n.a."],
        ["-", "-", "-", "-", "5"],
        ["#VALUE!", "#REF!", "2"],
        ["TRUE", "FALSE", "#N/A", "#NAME?"],
        ["$5", "$6.50"],
        ["12", "3 kg"],
        ["5 USD", "6 USD"],
        ["1.5", "2.5", "007"],
        ["1.5", "approx. 2", "3"],
    ],
)
def test_no_cell_turns_numbers_into_text(tmp_path, cells):
    assert_refused(convert_cells(tmp_path, cells), "column 'x' looks like numbers")


@pytest.mark.parametrize(
    "cells",
    [
        ["12 kg", "3 kg"],
        ["1 Jan", "2 Feb"],
        ["192.168.100.5", "172.217.160.14"],
        [f"PC {n}" if n % 4 == 0 else str(n) for n in range(1000, 1100)],
    ],
    ids=["quantities", "days", "addresses", "tickets"],
)
def test_text_that_has_digits_needs_no_option(tmp_path, cells):
    assert column(convert_cells(tmp_path, cells), "x") == [cell.encode() for cell in cells]


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1", "?"], ["--null", "?"], [1, None]),
        (["9007199254740993.0", "1.5e3"], ["--type", "x=int64"], [2**53 + 1, 1500]),
        (["007", "12.0", "", "NA"], ["--type", "x=int64"], [7, 12, None, None]),
        (["1", "2"], ["--type", "x=float32"], [1.0, 2.0]),
        (["1", "NA"], ["--type", "x=string"], [b"1", b"NA"]),
        (["1"], ["--drop", "x"], [None]),
        (["1,234", "5"], ["--thousands", ","], [1234, 5]),
        (["1,125"], ["--decimal", ","], [1.125]),
        (["1.234,5", "1.000"], ["--thousands", "."], [1234.5, 1000.0]),
        (["1\u00a0234,5"], ["--thousands", " ", "--decimal", ","], [1234.5]),
        (["123.456.789,0", "1.000"], ["--thousands", "."], [123456789, 1000]),
        (["8,20"], ["--type", "x=string"], [b"8,20"]),
    ],
)
def test_options(tmp_path, cells, options, values):
    assert repr(column(convert_cells(tmp_path, cells, *options), "x")) == repr(values)


@pytest.mark.parametrize(
    ("cell", "dtype", "words"),
    [
        ("1.5", "int64", "'1.5' is not an integer"),
        ("0x10", "int64", "'0x10' is not an integer"),
        (2**63, "int64", "beyond the range of int64"),
        ("abc", "float32", "'abc' is not a number"),
        ("1e39", "float32", "beyond the range of float32"),
        ("1e999", "float32", "beyond the range of float32"),
    ],
)
def test_a_value_that_does_not_fit_its_type(tmp_path, cell, dtype, words):
    result = convert_cells(tmp_path, ["1", cell], "--type", f"x={dtype}")
    assert_refused(result, "column 'x'", words)


def test_a_type_for_an_unknown_column(tmp_path):
    assert_refused(convert_cells(tmp_path, ["1"], "--type", "y=int64"), "'y'", "'name', 'x'")


@pytest.mark.parametrize(
    ("cell", "delimiter"),
    [("1,234", ","), ("8,20", ","), ("8,20", "\t"), ("1,234", ";"), ("1.234", ";")],
)
def test_an_ambiguous_mark_needs_a_choice(tmp_path, cell, delimiter):
    result = convert_cells(tmp_path, [cell, "7"], delimiter=delimiter)
    assert_refused(result, "column 'x'", repr(cell), "--decimal", "--thousands")


def test_another_column_settles_the_decimal_mark(tmp_path):
    assert column(convert(tmp_path, "x;y\n1,125;0,5\n"), "x") == [1.125]
    assert column(convert(tmp_path, "x;y\n1.125;0.5\n"), "x") == [1.125]
    assert_refused(convert(tmp_path, "x;y\n1.125;0,5\n"), "'1.125' is ambiguous")


@pytest.mark.parametrize("cell", ["16777217", "1700000000.5", "52.52000659", "1e-50"])
def test_measurements_are_rounded_whatever_their_order(tmp_path, cell):
    result = convert_cells(tmp_path, [cell, "", "0.5"])
    assert (column(result, "x"), result.err) == ([np.float32(cell), None, 0.5], "")


def test_every_spelling_of_a_float32_gives_it_back(tmp_path):
    random = np.random.default_rng(0)
    floats = (random.normal(size=2000) * 10.0 ** random.integers(-30, 30, 2000)).astype("f4")
    result = convert_cells(tmp_path, [cell for x in floats for cell in (f"{x:.9g}", float(x))])
    assert (column(result, "x"), result.err) == (floats.repeat(2).tolist(), "")


def test_a_change_of_type_in_the_last_row(tmp_path, monkeypatch):
    read_text_in_blocks_of(2**14, monkeypatch)
    text = "a,b\n" + "1,2\n" * 20_000 + "1.5,two\n"
    assert_refused(convert(tmp_path, text), "line 20002: column 'b'", "'two'")
    records = convert(tmp_path, text, "--type", "b=string").records
    assert typed(records[::20_000]) == typed(
        [{"a": [1.0], "b": [b"2"]}, {"a": [1.5], "b": [b"two"]}]
    )
