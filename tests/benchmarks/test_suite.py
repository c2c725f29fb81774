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


def run_tiny(tmp_path, options, release=None):
    command = [sys.executable, "-m", "benchmarks", "--tiny", *options.split()]
    folders = ["--output", tmp_path, "--scratch", tmp_path, "--environments", tmp_path]
    folders += ["--release", release or tmp_path]
    done = subprocess.run(command + folders, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == (tmp_path / "results.md").read_text()
    return json.loads((tmp_path / "results.json").read_text())


def test_every_workload_is_read_and_written_and_a_missing_peer_is_named(tmp_path):
    results = run_tiny(tmp_path, "--jobs read write --peers plain dali")
    assert results["not_installed"][0] == "dali"
    for job in ("read", "write"):
        rows = results["tables"][job]["rows"]
        assert [len(row) for row in rows.values()] == [7, 7, 7]


def test_every_job_runs_beside_the_real_peers(tmp_path):
    require("tensorflow", "tfrecord", "torch", "pyarrow", "matplotlib", "crc32c")
    from benchmarks.suite import TITLES_AND_UNITS

    # The profiler needs a permission that containers often withhold.
    jobs = [name for name in TITLES_AND_UNITS if name != "gil"]
    results = run_tiny(tmp_path, f"--workloads bert sequence --jobs {' '.join(jobs)}")
    assert [name for name, table in results["tables"].items() if table["rows"]] == jobs
    assert set(results["tables"]["read"]["rows"]["TensorFlow"]) == {"bert", "sequence"}
    assert "TensorFlow" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


def test_the_release_runs_from_its_folder_and_a_saved_run_gives_the_same_report(tmp_path):
    shutil.copytree(tfrio.__path__[0], tmp_path / "release" / "tfrio")
    shutil.copy(tfrio._core.__file__, tmp_path / "release" / "tfrio")
    options = "--workloads text --jobs read shuffle write-threads --peers release"
    results = run_tiny(tmp_path, options, tmp_path / "release")
    assert "release, Source.batch" in results["tables"]["shuffle"]["rows"]
    report = (tmp_path / "results.md").read_text()
    rows = results["tables"]["read"]["rows"]
    ours, theirs = (rows[f"{who}, 1 thread"]["text"]["samples"][0] for who in ("tfrio", "release"))
    assert f"| In order, 1 thread | {ours / theirs:.2f}x |" in report
    (tmp_path / "results.md").unlink()
    run_tiny(tmp_path, f"--report {tmp_path / 'results.json'}")
    assert (tmp_path / "results.md").read_text() == report


def test_the_serial_share_follows_from_the_gain_on_two_threads():
    from benchmarks.headline import serial_share, speed_up

    assert [serial_share(gain) for gain in (0.9, 1, 1.6, 2, 2.1)] == [1, 1, 0.25, 0, 0]
    assert speed_up(0.2, 16) == pytest.approx(4)


@pytest.mark.parametrize(("kept", "words"), [(8, "values differ"), (7, "read 7 records of 8")])
def test_wrong_or_missing_values_get_no_figure(tmp_path, kept, words):
    from benchmarks.data import Data, Layout
    from benchmarks.jobs import Side
    from benchmarks.processes import Peer, PeerError
    from benchmarks.timing import Timing
    from benchmarks.workloads import WORKLOADS

    data = Data(WORKLOADS["embedding"], 0, tmp_path, None)
    columns = data.workload.columns(data.records)
    columns["vector"][-1, -1] = np.nextafter(columns["vector"][-1, -1], np.float32(9))
    with tfrio.TFRecordWriter(*data.files(Layout(), data.records)) as writer:
        writer.write_batch({name: column[:kept] for name, column in columns.items()})
    peer = Peer("tfrio", sys.executable, tmp_path / "log")
    try:
        peer.call("load")
        with pytest.raises(PeerError, match=words):
            Timing(Side("tfrio", "read_batches"), peer, data, 0.01).calibrate()
    finally:
        peer.close()


def test_ratios_are_judged_by_their_geometric_mean_or_their_lowest():
    from benchmarks.results import Comparison, Measurement, Table

    table = Table("job", "Title", "unit")
    for column, ours in {"a": 16, "b": 1, "ours alone": 1000}.items():
        table.add("ours", column, Measurement([ours, 0.1]))
    for column in "ab":
        table.add("theirs", column, Measurement([2]))
    (mean,) = Comparison("ours", "theirs", 1.5).verdicts(table)
    (lowest,) = Comparison("ours", "theirs", 1, everywhere=True).verdicts(table)
    assert (mean.figure, mean.met) == (pytest.approx(2), True)
    assert (lowest.figure, lowest.met) == (0.5, False)
    assert Comparison("ours", "absent", 1).verdicts(table) == []
