import ast
import base64
import gzip
import io
import json
import os
import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import tfrio
from support import CORPUS, frame, main, needs_corpus
from tfrio._cli import progress

COMMAND = [sys.executable, "-m", "tfrio"]
RECORDS = [
    tfrio.encode_example({"id": n, "tokens": np.arange(n + 1), "note": "안녕" if n % 4 else None})
    for n in range(20)
]
HOSTILE = '\x1b[2J\x9b\u202e\r\n\\": __import__("os").abort(), "'


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [" ".join(line.split()) for line in self.out.splitlines()]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in a folder that holds `data`, and `damaged` with its record 1 hit."""
    monkeypatch.chdir(tmp_path)
    data = bytearray(frame(*RECORDS))
    Path("data").write_bytes(data)
    data[len(frame(RECORDS[0])) + 14] ^= 1
    Path("damaged").write_bytes(data)
    return lambda *argv: Result(main(list(map(str, argv))), *capsys.readouterr())


def save(*payloads, name="file"):
    Path(name).write_bytes(frame(*payloads))
    return name


def test_inspect_describes_files_and_features(run):
    Path("packed").write_bytes(gzip.compress(frame(*RECORDS)))
    result = run("inspect", "data", "packed")
    assert (result.status, result.err) == (0, "")
    assert {
        "records 40",
        "payload Example",
        "id int64 1 100%",
        "note string 1 75.0%",
        "tokens int64 1 to 20 100%",
    } <= set(result.lines)
    assert "sample" not in result.out
    report = json.loads(run("inspect", "--json", "data", "packed").out)
    assert [(file["compression"], file["size"]) for file in report["files"]] == [
        ("none", os.path.getsize("data")),
        ("gzip", os.path.getsize("packed")),
    ]
    assert report["record_size"] == [min(map(len, RECORDS)), max(map(len, RECORDS))]
    assert report["features"]["note"] == {"types": ["string"], "present": 30, "length": [1, 1]}


def test_inspect_counts_everything_and_says_that_it_sampled(run):
    other = save(tfrio.encode_example({"late": 1}))
    lines = run("inspect", "--limit", 4, "data", other).lines
    assert {"records 21", "sample 3 records decoded; --limit 0 decodes all"} <= set(lines)
    assert "late int64 1 33.3%" in lines
    assert "sample of 4 records" in run("inspect", "--schema", "--limit", 4, "data").out
    assert "sample" not in run("inspect", "--schema", "--limit", 0, "data").out


def test_inspect_shows_mixed_kinds_and_payloads(run):
    sequence = tfrio.encode_sequence_example({"x": 0.5}, {"steps": [[1, 2], [3]]})
    lines = run("inspect", save(tfrio.encode_example({"x": 1}), sequence, b"some text")).lines
    assert {
        "payload Example (1), SequenceExample (1), text (1)",
        "x int64 or float32 1 100%",
        "steps int64 2 1 to 2 50.0%",
    } <= set(lines)


def test_inspect_goes_past_damage_and_fails(run):
    result = run("inspect", "damaged")
    assert result.status == 1
    assert "records 19" in result.lines
    assert "damaged: bytes" in result.out


def test_the_printed_schema_is_the_inferred_one_whatever_the_keys(run):
    context = {HOSTILE: 1, "m": [1, 2], "m_shape": [2, 1], "raw": b"ab", "raw_shape": [2]}
    path = save(
        tfrio.encode_sequence_example(context, {"rare": [[1, 2]]}),
        tfrio.encode_sequence_example(context, {"steps": [[1], []]}),
    )
    code = run("inspect", "--schema", path).out
    names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    assert names == {"tfrio", "features", "sequence_features"}
    defined = {}
    exec(code, defined)
    inferred = tfrio.infer_features(path)
    assert defined["features"] == inferred
    assert defined["sequence_features"] == inferred.sequence_features


@pytest.mark.parametrize(
    "command", ["head", "head --json", "inspect", "inspect --json", "inspect --schema", "verify"]
)
def test_data_cannot_drive_the_terminal(run, command):
    path = save(tfrio.encode_example({HOSTILE: HOSTILE}), name="\x1b[2J")
    with open(path, "ab") as file:
        file.write(b"cut" if command == "verify" else b"")
    result = run(*command.split(), path)
    assert "2J" in result.out
    assert (result.out + result.err).replace("\n", "").isprintable()


def test_head_shortens_for_people(run):
    values = {
        "long": np.arange(100),
        "floats": [0.1, 2.0],
        "text": "안녕",
        "essay": "a" * 2048,
        "photo": b"\xff\xd8\xff" + bytes(2045),
        "blob": b"\0\xff",
    }
    lists = {"steps": [[n] for n in range(9)]}
    assert run("head", save(tfrio.encode_sequence_example(values, lists))).lines[1:] == [
        "blob string[1] <binary, 2 B: 00 ff>",
        f'essay string[1] "{"a" * 80}"... (2.0 KiB)',
        "floats float32[2] 0.1, 2.0",
        "long int64[100] 0, 1, 2, 3, 4, 5, 6, 7, ...",
        "photo string[1] <JPEG image, 2.0 KiB>",
        'text string[1] "안녕"',
        "steps 9 steps",
        *(f"[{n}] int64[1] {n}" for n in range(4)),
        "...",
    ]


def test_head_shows_other_payloads(run):
    lines = run("head", save(b"a line", b"\x18\x05\x22\x05\x0a\x03abc")).lines
    assert lines[1] == '"a line"'
    assert lines[-3:] == ["3: 5", "4:", '1: "abc"']


def test_head_reads_no_further_than_it_shows(run):
    assert run("head", "-n", 1, "damaged").status == 0
    result = run("head", "-n", 2, "--json", "damaged")
    assert (result.status, len(result.lines)) == (1, 1)
    assert "record 1" in result.err


def test_head_json_loses_nothing(run):
    special = [0x7FC00000, 0x7FA00001, 0xFF800000, 0x7F800000, 0x80000000, 1, 0x15AE43FD]
    bits = np.append(np.random.default_rng(0).integers(0, 2**32, 2000), special).astype(np.uint32)
    values = {"f": bits.view(np.float32), "i": [-(2**63), 2**63 - 1], "s": [b"\xff\0", b"a\0", b""]}
    path = save(tfrio.encode_sequence_example(values, {"l": [[1], [2, 3]]}), b"\xff")
    first, second = map(json.loads, run("head", "--json", path).out.splitlines())

    def bits_of(value):
        if str(value).startswith("NaN("):
            return int(value[4:-1], 16)
        return struct.unpack("<I", struct.pack("<f", float(value)))[0]

    assert list(map(bits_of, first["features"]["f"]["float32"])) == bits.tolist()
    assert first["features"]["i"] == {"int64": values["i"]}
    assert first["features"]["s"] == {"string": [{"base64": "/wA="}, "a\0", ""]}
    assert first["feature_lists"] == {"l": [{"int64": [1]}, {"int64": [2, 3]}]}
    assert (second["record"], base64.b64decode(second["payload"]["base64"])) == (1, b"\xff")


def test_count(run):
    assert run("count", "data", "data") == (0, "40\n", "")
    assert json.loads(run("count", "--json", "data").out) == {
        "records": 20,
        "files": [{"path": "data", "records": 20}],
    }
    assert run("count", "damaged")[:2] == (1, "")
    assert run("count", "--fast", "damaged") == (0, "20\n", "")
    assert run("count", "--max-record-size", 5, "data").status == 1
    assert run("count", "--input-compression", "GZIP", "data").status == 1


def test_verify_lists_the_damage_of_every_file(run):
    assert run("verify", "data") == (0, "20 sound records in 1 file, no damage\n", "")
    result = run("verify", "--json", "damaged", "data")
    report = json.loads(result.out)
    (damage,) = report["damage"]
    assert (result.status, report["records"], damage["path"]) == (1, 39, "damaged")
    assert (damage["start"], damage["end"]) == (len(frame(RECORDS[0])), len(frame(*RECORDS[:2])))


def test_repair_keeps_what_is_sound_and_replaces_nothing_unasked(run):
    source = Path("damaged").read_bytes()
    result = run("repair", "damaged", "mended")
    assert result.status == 1
    assert "wrote 19 records to mended" in result.out
    assert list(tfrio.read_records("mended")) == RECORDS[:1] + RECORDS[2:]
    assert run("repair", "data", "mended").status == 2
    assert tfrio.count_records("mended") == 19
    assert run("repair", "--force", "data", "mended").status == 0
    assert tfrio.count_records("mended") == 20
    assert run("repair", "--force", "damaged", "damaged").status == 1
    assert Path("damaged").read_bytes() == source


def test_index(run):
    assert run("index", "data", save(b"ab", b"")) == (0, "data.index\nfile.index\n", "")
    assert Path("file.index").read_text() == "0 18\n18 16\n"
    assert run("index", "file", "-o", "other").status == 0
    assert Path("other").read_text() == "0 18\n18 16\n"


@pytest.mark.parametrize(
    ("argv", "status", "words"),
    [
        ("", 2, "COMMAND"),
        ("shred data", 2, "invalid choice"),
        ("head -n -1 data", 2, "whole number"),
        ("index data damaged -o one", 2, "one file"),
        ("count nowhere", 1, "nowhere: No such file"),
        ("head page", 1, "HTML"),
        ("inspect --schema text", 1, "record 0"),
    ],
)
def test_errors_are_one_line(run, argv, status, words):
    Path("page").write_text("<!DOCTYPE html><html><body>Sign in</body></html>")
    save(b"some text", name="text")
    result = run(*argv.split())
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert result.err.startswith("tfrio: ")
    assert words in result.err


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_terminals_only(run, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    with monkeypatch.context() as patch:
        patch.setattr(progress, "_DELAY_SECONDS", 0)
        patch.setattr(sys, "stderr", screen)
        assert run("verify", "data").status == 0
    assert ("verifying" in screen.getvalue()) == terminal


@pytest.mark.slow
@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_a_pipe_can_be_inspected_even_in_an_ascii_locale(path):
    done = subprocess.run(
        [*COMMAND, "inspect", path],
        input=gzip.compress(frame(tfrio.encode_example({"é": 1}), *RECORDS)),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert (result.status, result.err) == (0, "")
    assert {"records 21", r"\xe9 int64 1 4.8%"} <= set(result.lines)


@pytest.mark.slow
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_one_line(run):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed, open("/dev/full", "wb") as full:
        results = [
            subprocess.run([*COMMAND, "head", "data"], stdout=output, stderr=subprocess.PIPE)
            for output in (closed, full)
        ]
    assert [(done.returncode, done.stderr) for done in results] == [
        (141, b""),
        (1, b"tfrio: No space left on device\n"),
    ]


@needs_corpus
def test_every_real_file_gets_an_answer(run):
    kinds = {
        "example": "Example",
        "sequence_example": "SequenceExample",
        "other": "protobuf message",
    }
    for entry in json.loads((CORPUS / "manifest.json").read_text()):
        path, records = CORPUS / entry["file"], entry["records"]
        inspected, shown = run("inspect", path), run("head", "-n", 1, path)
        assert (inspected.status, shown.status) == (0, 0), path
        assert f"records {records:,}" in inspected.lines, path
        assert inspected.lines[1].split()[-4] == entry["compression"], path
        if records:
            assert f"payload {kinds[entry['payload']]}" in inspected.lines, path
            assert len(shown.lines) > 1, path
