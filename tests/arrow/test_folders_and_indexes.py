"""Columns that no file's rows hold: those of partition folders, and a pandas index."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfrio
import tfrio.arrow
from converting import assert_refused, read_back, run_convert
from support import frame

FOLDERS = ["day=1/city=K%C3%B6ln", "day=2/city=007", "day=2/city=__HIVE_DEFAULT_PARTITION__"]
ROWS = [
    {"id": 0, "day": 1, "city": "Köln"},
    {"id": 1, "day": 2, "city": "007"},
    {"id": 2, "day": 2},
]
RECORDS = [{k: [v.encode() if k == "city" else v] for k, v in row.items()} for row in ROWS]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """A data set of each format, in a folder whose own name looks like a partition's."""
    (tmp_path / "run=1").mkdir()
    monkeypatch.chdir(tmp_path / "run=1")
    for number, folder in enumerate(FOLDERS):
        (folder := Path("data", folder)).mkdir(parents=True)
        (folder / "a.tfrecord").write_bytes(frame(tfrio.encode_example({"id": number})))
        (folder / "b.csv").write_text(f"id\n{number}\n")
        (folder / "c.jsonl").write_text(json.dumps({"id": number}))
        pq.write_table(pa.table({"id": [number]}), folder / "d.parquet")


def rows_of(table):
    return [{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()]


@pytest.mark.parametrize(
    "paths", ["data", "data/*/*/*.tfrecord", [f"data/{folder}/a.tfrecord" for folder in FOLDERS]]
)
def test_folders_become_columns(paths):
    assert rows_of(tfrio.arrow.read(paths).read_all()) == ROWS


def test_only_the_folders_below_the_path_count():
    assert tfrio.arrow.read("data/day=1").schema.names == ["id", "city"]
    assert tfrio.arrow.read("data/day=[1]").schema.names == ["id", "day", "city"]
    assert tfrio.arrow.read(f"data/{FOLDERS[0]}/a.tfrecord").schema.names == ["id"]


def test_a_schema_picks_and_types_them():
    schema = pa.schema([pa.field("day", pa.string(), nullable=False), ("id", pa.int8())])
    table = tfrio.arrow.read("data", schema).read_all()
    assert (table.schema, table["day"].to_pylist()) == (schema, ["1", "2", "2"])
    features = {"day": tfrio.FixedLenFeature([], "int32", default_value=-1)}
    assert tfrio.arrow.read("data", features).read_all().to_pydict() == {"day": [1, 2, 2]}
    with pytest.raises(ValueError, match="city=Köln"):
        tfrio.arrow.read("data", pa.schema({"city": pa.int64()})).read_all()


@pytest.mark.parametrize("schema", [None, pa.schema({"day": pa.int64()})])
def test_a_key_of_the_records_comes_before_a_folder(schema):
    Path("data", FOLDERS[0], "a.tfrecord").write_bytes(frame(tfrio.encode_example({"day": 9})))
    assert tfrio.arrow.read("data/day=[1]", schema).read_all()["day"].to_pylist() == [9]


@pytest.mark.parametrize("extension", ["tfrecord", "csv", "jsonl", "parquet"])
def test_convert_keeps_them(extension):
    assert run_convert(f"data/*/*/*.{extension}", "out").err == ""
    assert read_back("out") == RECORDS
    run_convert(f"data/*/*/*.{extension}", "out", "--drop", "city")
    assert read_back("out") == [{"id": one["id"], "day": one["day"]} for one in RECORDS]


def test_convert_exports_them():
    run_convert("data", "out.parquet")
    assert rows_of(pq.read_table("out.parquet", partitioning=None)) == ROWS
    run_convert("data", "out.jsonl")
    assert list(map(json.loads, Path("out.jsonl").read_text("utf-8").splitlines())) == ROWS


def test_other_payloads_cannot_take_them():
    Path("data", FOLDERS[0], "a.tfrecord").write_bytes(frame(b"text"))
    assert_refused(run_convert("data", "out"), "--drop city")
    assert run_convert("data", "out", "--drop", "city", "--drop", "day").status == 0


@pytest.mark.parametrize(
    ("index", "keys"),
    [
        (pd.Index(["a", "b"]), {"index": [b"a", b"b"]}),
        (pd.Index([0.5, 1.5]), {"index": [0.5, 1.5]}),
        (pd.RangeIndex(10, 30, 10, name="id"), {"id": [10, 20]}),
        (pd.MultiIndex.from_tuples([("a", 0), ("b", 0)]), {"level_0": [b"a", b"b"]}),
        (pd.Index([7, 3]), {}),
    ],
    ids=["labels", "floats", "a named range", "two levels", "row numbers"],
)
def test_an_index_is_kept_unless_it_only_numbers_the_rows(index, keys):
    table = pd.DataFrame({"x": [1.5, 2.5]}, index=index)
    expected = [{k: [v[n]] for k, v in (keys | {"x": [1.5, 2.5]}).items()} for n in range(2)]
    tfrio.arrow.write(table, "written")
    table.to_parquet("table.parquet", row_group_size=1)
    run_convert("table.parquet", "converted")
    assert read_back("written") == read_back("converted") == expected
