"""Records and defaults that are very large."""

import io
import re
from pathlib import Path

import numpy as np
import pytest

import tfrio
from streams import read_with_damage
from support import frame, run_python

MEMINFO = Path("/proc/meminfo")
GIB = 2**30


def available_memory():
    if not MEMINFO.exists():
        return 0
    available = int(re.search(r"MemAvailable:\s+(\d+)", MEMINFO.read_text())[1]) << 10
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    return min(available, int(limit)) if limit.isdigit() else available


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_sound_record_over_the_limit_is_skipped_with_the_records_inside_it(tmp_path, in_memory):
    content = frame(b"a", frame(*[b"inner"] * 9), b"b")
    path = tmp_path / "nested.tfrecord"
    path.write_bytes(content)
    source = io.BytesIO(content) if in_memory else path
    records, damage = read_with_damage(source, max_record_size=50)
    assert records == [b"a", b"b"]
    assert len(damage) == 1


@pytest.mark.skipif(not MEMINFO.exists(), reason="needs /proc")
def test_a_large_default_is_not_decoded_far_ahead(tmp_path):
    path = tmp_path / "small.tfrecord"
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"x": np.arange(20_000)})
    source = """
        import re, sys
        import numpy as np
        from tfrio import FixedLenFeature, read_batches

        def peak():
            return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) << 10

        features = {"e": FixedLenFeature([25_000], "float32", np.ones(25_000, np.float32))}
        before = peak()
        assert next(read_batches(sys.argv[1], features, 1, threads=1))["e"].sum() == 25_000
        print(peak() - before)
    """
    assert int(run_python(source, path)) < 32 << 20


@pytest.mark.slow
@pytest.mark.skipif(available_memory() < 10 * GIB, reason="needs 10 GiB of memory")
def test_a_record_over_2_gib_is_read_only_with_a_raised_limit(tmp_path):
    values = np.zeros(GIB // 2 + 16, np.float32)
    values[[0, -1]] = 1, 2
    features = {
        "a": tfrio.FixedLenFeature(values.shape, "float32"),
        "z": tfrio.FixedLenFeature([], "int64"),
    }
    path = tmp_path / "huge.tfrecord"
    try:
        with pytest.warns(RuntimeWarning, match="refuse"), tfrio.TFRecordWriter(path) as writer:
            writer.write_example({"a": values, "z": 7})
        with pytest.raises(tfrio.DataLossError, match="max_record_size"):
            next(tfrio.read_records(path))
        [record] = tfrio.read_records(path, max_record_size=3 * GIB)
    finally:
        # pytest would keep it for the next few runs.
        path.unlink(missing_ok=True)
    assert len(record) > 2 * GIB
    parsed = tfrio.parse_single_example(record, features)
    assert (parsed["a"][0], parsed["a"][-1], parsed["a"].sum(), parsed["z"]) == (1, 2, 3, 7)
