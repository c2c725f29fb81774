"""Parquet, pandas, Polars and DuckDB, in both directions."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfrio
import tfrio.arrow
from support import CORPUS, needs_corpus, require
from tfrio import proto

COLUMNS = {"id": [1, None, 3], "ids": [[1, 2], [], None], "name": ["a", "é", None]}
SCHEMA = pa.schema({"id": pa.int64(), "ids": pa.list_(pa.int64()), "name": pa.string()})


def corpus_examples():
    manifest = json.loads((CORPUS / "manifest.json").read_text()) if CORPUS.is_dir() else []
    return [entry["file"] for entry in manifest if entry["payload"] != "other"]


def messages_of(path):
    """Protobuf's own reading of a file, less the Features with no kind."""
    for record in tfrio.read_records(path):
        message = proto.SequenceExample.FromString(record)
        context = message.context.feature
        kept = {name: feature for name, feature in context.items() if feature.WhichOneof("kind")}
        yield kept, dict(message.feature_lists.feature_list)


@pytest.mark.slow
@needs_corpus
@pytest.mark.parametrize("name", corpus_examples())
def test_real_files_go_to_parquet_and_back(tmp_path, name):
    pq.write_table(tfrio.arrow.read(CORPUS / name).read_all(), tmp_path / "table.parquet")
    tfrio.arrow.write(pq.read_table(tmp_path / "table.parquet"), tmp_path / "back")
    assert list(messages_of(tmp_path / "back")) == list(messages_of(CORPUS / name))


def written(data, path):
    tfrio.arrow.write(data, path)
    assert sorted(tfrio.arrow.read(path).schema.names) == SCHEMA.names
    return tfrio.arrow.read(path, SCHEMA).read_all().to_pydict()


def test_pandas(tmp_path):
    import pandas as pd

    frame = pd.DataFrame(COLUMNS | {"id": pd.array(COLUMNS["id"])}, index=[7, 3, 5])
    frame["name"] = frame["name"].astype("category")
    assert written(frame, tmp_path / "out") == COLUMNS
    assert written(frame.set_index("id"), tmp_path / "out") == COLUMNS
    back = tfrio.arrow.read(tmp_path / "out").read_pandas(types_mapper=pd.ArrowDtype)
    assert back["id"].tolist() == [1, pd.NA, 3]

    with pytest.raises(TypeError, match="column 'month'"):
        tfrio.arrow.write(frame.assign(month=pd.Period("2020-01")), tmp_path / "out")


@pytest.mark.peer
def test_polars(tmp_path):
    require("polars")
    import polars as pl

    frame = pl.DataFrame(COLUMNS)
    assert written(frame, tmp_path / "out") == COLUMNS
    assert written(frame.cast({"name": pl.Categorical}), tmp_path / "out") == COLUMNS
    back = pl.DataFrame(tfrio.arrow.read(tmp_path / "out"))
    assert back.cast({"name": pl.String}).equals(frame)


@pytest.mark.peer
def test_duckdb(tmp_path):
    require("duckdb")
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        assert written(database.from_arrow(pa.table(COLUMNS)), tmp_path / "out") == COLUMNS
        database.register("records", tfrio.arrow.read(tmp_path / "out"))
        query = database.sql("SELECT id * 2 AS id, ids, name FROM records")
        assert written(query, tmp_path / "doubled") == COLUMNS | {"id": [2, None, 6]}
