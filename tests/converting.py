"""Runs `tfrio convert` in this process, and reads back what it wrote."""

import contextlib
import io
from typing import NamedTuple

import tfrio
from support import main


class Result(NamedTuple):
    status: int
    out: str
    err: str
    # None if no file was written.
    records: list | None = None


def run_convert(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(["convert", *map(str, arguments)])
    return Result(status, out.getvalue(), err.getvalue())


def read_text_in_blocks_of(size, monkeypatch):
    """Make a small table span many blocks."""
    monkeypatch.setattr("tfrio._cli.convert.text.BLOCK_SIZE", size)


def read_back(paths):
    return [{k: v.tolist() for k, v in row.items()} for row in tfrio.read_examples(paths)]


def convert(folder, content, *options, name="table.csv"):
    """Save `content` as a file, and convert that to records."""
    source, destination = folder / name, folder / "out.tfrecord"
    source.write_bytes(content.encode() if isinstance(content, str) else content)
    destination.unlink(missing_ok=True)
    result = run_convert(source, destination, *options)
    assert destination.exists() == (result.status == 0), result
    return result._replace(records=read_back(destination) if destination.exists() else None)


def column(result, name):
    """Return each record's one value of a key, or None where the key is left out."""
    assert result.status == 0, result.err
    return [record[name][0] if name in record else None for record in result.records]


def assert_refused(result, *words):
    assert result.status != 0
    assert all(word in result.err for word in words), result.err


def typed(records):
    """Records in a form that tells 1 from 1.0."""
    return [{key: repr(values) for key, values in record.items()} for record in records]
