"""No row is gained or lost, and no file is replaced by mistake."""

import io
import os
import sys
from pathlib import Path

import pytest

import tfrio
from converting import assert_refused, column, convert, read_back, run_convert
from support import frame

SALES = "item,count,price\napples,2,0.5\npears,3,0.25\nplums,4,1.33\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "footer",
    [
        "Total,9,2.08",
        "TOTAL:,9,",
        "Grand total,,2.1",
        "Summe,9,0.69",
        "合计,9,2.08",
        "Total,100,",
        ",9,2.08",
        "Average,3,0.69",
        "Total,9,2.08\nMean,3,0.69",
        ",,\nTotal,9,2.08\n,,\nFrom the shop,,",
        "Source: the shop,,",
        "(3 rows),,",
    ],
)
def test_totals_and_notes_need_a_choice(tmp_path, footer):
    text = f"{SALES}{footer}\n"
    assert_refused(convert(tmp_path, text), "looks like totals", "--totals skip", "--totals keep")
    assert convert(tmp_path, text, "--totals", "skip") == convert(tmp_path, SALES)
    assert len(convert(tmp_path, text, "--totals", "keep").records) > 3


@pytest.mark.parametrize(
    "rows",
    [
        "1,2\n2,3\nEast total,5\n3,4\nWest total,4\nTotal,9\n",
        "Total,9\n1,2\n2,3\n3,4\n",
    ],
)
def test_totals_among_the_rows_leave_the_types_alone(tmp_path, rows):
    assert_refused(convert(tmp_path, "id,n\n" + rows), "looks like totals")
    records = convert(tmp_path, "id,n\n" + rows, "--totals", "skip").records
    assert records == [{"id": [n], "n": [n + 1]} for n in (1, 2, 3)]


@pytest.mark.parametrize(
    "last", ["Total,101,3.5", "figs,9,2.08", "figs,,", ",5,1.5", "Average,7,1.5"]
)
def test_a_last_row_that_sums_nothing_up_is_a_record(tmp_path, last):
    result = convert(tmp_path, f"{SALES}{last}\n")
    assert (len(result.records), result.err) == (4, "")


@pytest.mark.parametrize("units", [",kg,EUR", "-,[-],%", "text,int,float"])
def test_a_row_of_units_can_be_skipped(tmp_path, units):
    text = SALES.replace("\n", f"\n{units}\n", 1)
    assert_refused(convert(tmp_path, text), "line 2: column 'count'", "--skip-line 2")
    assert convert(tmp_path, text, "--skip-line", 2) == convert(tmp_path, SALES)


@pytest.mark.parametrize("row", ["Ann,2024-03-15", "Ann,true", "Ann,$5"])
def test_a_first_row_of_dates_or_the_like_is_no_header(tmp_path, row):
    assert_refused(convert(tmp_path, f"{row}\n{row}\n"), "line 1 looks like data")


def test_a_later_file_with_no_header_loses_no_row():
    Path("0.csv").write_text("name,city\nAnn,Paris\n")
    Path("1.csv").write_text("Bob,Rome\nEve,Oslo\n")
    assert_refused(run_convert("*.csv", "out"), "1.csv has a column 'Bob'", "--names")
    run_convert("*.csv", "out", "--names", "name,city")
    assert [record["name"] for record in read_back("out")] == [[b"Ann"], [b"Bob"], [b"Eve"]]


def test_files_may_have_more_or_fewer_columns():
    for number, text in enumerate(["a,b\n1,2\n", "b\n3\n", "c,b,a\n4,5,6\n", "a,d\n7,8\n"]):
        Path(f"{number}.csv").write_text(text)
    expected = [{"a": [1], "b": [2]}, {"b": [3]}, {"a": [6], "b": [5], "c": [4]}]
    assert (run_convert("[012].csv", "out").err, read_back("out")) == ("", expected)
    assert_refused(run_convert("*.csv", "out"), "3.csv", "--header-line")
    run_convert("*.csv", "out", "--header-line", 1)
    assert read_back("out") == [*expected, {"a": [7], "d": [8]}]


def save(*names):
    for name in names:
        Path(name).write_bytes(frame(name.encode()))
    return names


@pytest.mark.parametrize(
    "names",
    [
        "train-00000-of-00003 train-00001-of-00003 train-00002-of-00003",
        "train-00000-of-00002.tfrecord train-00001-of-00002.tfrecord",
        "part-9 part-10",
        "test.tfrecord train.tfrecord",
        "ant.tfrecord bee.tfrecord cat.tfrecord",
        "train-aa train-ab train-ba",
        "part-aa part-ab",
        "train-1fa3.tfrecord train-9bc0.tfrecord",
    ],
)
def test_the_last_match_of_a_pattern_is_not_the_output(names):
    *_, last = names = save(*names.split())
    assert_refused(run_convert(*names), f"{last} exists", "--force")
    assert list(tfrio.read_records(last)) == [last.encode()]
    assert run_convert(*names, "--force").status == 0
    assert tfrio.count_records(last) == len(names) - 1


@pytest.mark.parametrize("names", ["in.tfrecord out.tfrecord", "part-0 part-1 merged"])
def test_a_command_can_be_run_again(names):
    assert run_convert(*save(*names.split())).status == 0


@pytest.mark.parametrize("output", ["out", "out@2", "out.jsonl"])
def test_no_rows_replace_no_earlier_output(output):
    with tfrio.TFRecordWriter("good") as writer:
        writer.write_example({"a": 1})
    Path("empty").touch()
    run_convert("good", output)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert_refused(run_convert("empty", output.replace("2", "3")), "no rows", "--force")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert run_convert("empty", output, "--force").status == 0
    assert not any(path.read_bytes() for path in Path().glob("out*"))


def test_a_header_alone_or_an_empty_pipe_replaces_nothing(tmp_path, monkeypatch):
    save("out")
    Path("header.csv").write_text("a,b\n")
    assert_refused(run_convert("header.csv", "out"), "no rows")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    assert_refused(run_convert("-", "out"), "standard input is empty")
    assert tfrio.count_records("out") == 1


@pytest.mark.parametrize(
    "name", ["a.npy", "a.H5", "a.tar.gz", "a.jsonl.zst", "a.npz@2", "a@2.xlsx", "images/", "folder"]
)
def test_records_get_no_name_of_another_format(name):
    os.mkdir("folder")
    assert run_convert(*save("in"), name).status == 2
    assert sorted(os.listdir()) == ["folder", "in"]


@pytest.mark.parametrize("output", ["a.record", "a.v2", "a.npy --to tfrecord"])
def test_other_names_get_records(output):
    assert run_convert(*save("in"), *output.split()).status == 0
    assert list(tfrio.read_records(output.split()[0])) == [b"in"]


def test_shards_may_have_the_prefix_of_their_tables():
    for number in range(2):
        Path(f"train-0000{number}-of-00002.csv").write_text(f"a\n{number}\n")
    assert run_convert("train-*.csv", "train@2").status == 0
    assert (read_back("train@2"), len(os.listdir())) == ([{"a": [0]}, {"a": [1]}], 4)


def test_one_column_may_hold_its_own_name(tmp_path):
    assert column(convert(tmp_path, "word\nword\nother\n"), "word") == [b"word", b"other"]


def test_an_empty_cell_of_one_column_is_a_row_if_it_is_quoted(tmp_path):
    assert column(convert(tmp_path, 'x\n""\n1\n\n2\n""\n'), "x") == [None, 1, 2, None]


def test_a_subtotal_is_found_with_no_total_at_the_end(tmp_path):
    text = "item,n\na,1\nb,2\nSub-total,3\nc,4\n"
    assert_refused(convert(tmp_path, text), "line 4 looks like totals")
    assert column(convert(tmp_path, text, "--totals", "skip"), "n") == [1, 2, 4]


@pytest.mark.parametrize("rows", ["Up,2009\nHer,\nJaws,1975\nAlien: Covenant,", "(500) Days,\nUp,"])
def test_a_short_last_row_is_no_note_where_others_are_short_too(tmp_path, rows):
    assert len(convert(tmp_path, f"title,year\n{rows}\n").records) == len(rows.splitlines())


@pytest.mark.parametrize("gap", ["NA", "?", "nan"])
def test_a_first_row_with_a_missing_number_is_no_header(tmp_path, gap):
    assert_refused(convert(tmp_path, f"a,{gap},1\nb,2,3\nc,4,5\n"), "line 1 looks like data")
    assert column(convert(tmp_path, f"game,{gap},EU\nb,2,3\nc,4,5\n"), gap) == [2, 4]
