import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import tfrio
from support import ROOT, require


@pytest.fixture(autouse=True)
def _suite_is_importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def run_tiny(tmp_path, *options):
    """Return what a run printed, and its results."""
    folders = ["--output", tmp_path, "--scratch", tmp_path, "--environments", tmp_path]
    command = [sys.executable, "-m", "benchmarks", *options, "--tiny", *folders]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout in (tmp_path / "results.md").read_text()
    return done.stdout, json.loads((tmp_path / "results.json").read_text())


@pytest.mark.slow
def test_every_workload_is_read_and_written_and_a_missing_peer_is_named(tmp_path):
    jobs = {"read": 3, "write-threads": 3, "write-examples": 1}
    printed, results = run_tiny(tmp_path, "--jobs", *jobs, "--peers", "plain", "dali")
    assert "Not installed: dali" in printed
    for job, sides in jobs.items():
        assert [len(row) for row in results["tables"][job]["rows"].values()] == [7] * sides


@pytest.mark.peer
def test_every_job_runs_beside_the_real_peers(tmp_path):
    require("tensorflow", "tfrecord", "torch", "pyarrow", "matplotlib", "crc32c")
    from benchmarks.suite import TITLES_AND_UNITS

    printed, results = run_tiny(tmp_path, "--all", "--workloads", "bert", "sequence")
    assert printed.count("| ---") == 4  # One table, of four columns.
    assert [name for name, table in results["tables"].items() if table["rows"]] == [
        *TITLES_AND_UNITS
    ]
    assert set(results["tables"]["read"]["rows"]["TensorFlow"]) == {"bert", "sequence"}
    assert (
        "Reading in order, 2 threads"
        in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
    )


@pytest.mark.peer
def test_the_users_own_files_are_read_beside_tensorflow(tmp_path):
    require("tensorflow")
    context = {"id": tfrio.FixedLenFeature([], "int64"), "image": tfrio.ShapedFeature("float32")}
    with tfrio.TFRecordWriter(tmp_path / "own.gz", "GZIP", features=context) as writer:
        for number in range(40):
            writer.write_example({"id": number, "image": np.ones((2, 1 + number % 3), "float32")})
    _, results = run_tiny(tmp_path, tmp_path / "own.gz")
    rows = results["tables"]["your-files"]["rows"]
    assert list(rows["tfrio, 2 threads"]) == list(rows["TensorFlow"]) == ["the first 40 records"]


@pytest.mark.slow
def test_the_release_runs_from_its_folder_and_a_saved_run_gives_the_same_report(tmp_path):
    shutil.copytree(tfrio.__path__[0], tmp_path / "release" / "tfrio")
    shutil.copy(tfrio._core.__file__, tmp_path / "release" / "tfrio")
    options = ["--workloads", "text", "--jobs", "read", "--peers"]
    printed, results = run_tiny(tmp_path, *options, "--release", tmp_path / "release")
    rows = results["tables"]["read"]["rows"]
    ours, theirs = (rows[f"{who}, 1 thread"]["text"]["samples"][0] for who in ("tfrio", "release"))
    assert f"| release, 1 thread {ours / theirs:.2f}" in printed
    report = (tmp_path / "results.md").read_text()
    (tmp_path / "results.md").unlink()
    run_tiny(tmp_path, "--report", tmp_path / "results.json")
    assert (tmp_path / "results.md").read_text() == report


@pytest.mark.parametrize(("kept", "words"), [(8, "values differ"), (7, "read 7 records of 8")])
def test_wrong_or_missing_values_get_no_figure(tmp_path, kept, words):
    from benchmarks.data import Data, Storage
    from benchmarks.jobs import Side
    from benchmarks.processes import Peer, PeerError
    from benchmarks.timing import Timing
    from benchmarks.workloads import WORKLOADS

    data = Data(WORKLOADS["embedding"], 0, tmp_path)
    columns = data.workload.columns(data.records)
    columns["vector"][-1, -1] = np.nextafter(columns["vector"][-1, -1], np.float32(9))
    with tfrio.TFRecordWriter(*data.files(Storage(), data.records)) as writer:
        writer.write_batch({name: column[:kept] for name, column in columns.items()})
    peer = Peer("tfrio", sys.executable, tmp_path / "log")
    try:
        peer.call("load")
        with pytest.raises(PeerError, match=words):
            Timing(Side("tfrio", "read_batches"), peer, data, 0.01).calibrate()
    finally:
        peer.close()


def test_a_ratio_is_the_geometric_mean_over_the_columns_that_both_rows_have():
    from benchmarks.results import Measurement, Table

    table = Table("job", "Title", "unit")
    for column, ours in {"a": 16, "b": 1, "ours alone": 1000}.items():
        table.add("ours", column, Measurement([ours, 0.1]))
    for column in "ab":
        table.add("theirs", column, Measurement([2]))
    assert table.ratio("ours", "theirs") == pytest.approx(2)
    assert table.ratio("ours", "absent") is None
