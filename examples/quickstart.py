"""Write a data set, read it back in batches, and print how fast that was."""

import tempfile
import time
from pathlib import Path

import numpy as np

import tfrio

RECORDS = 200_000

rng = np.random.default_rng(0)
columns = {"tokens": rng.integers(0, 30_000, (RECORDS, 128)), "label": rng.integers(0, 2, RECORDS)}
features = {
    "tokens": tfrio.FixedLenFeature([128], "int64"),
    "label": tfrio.FixedLenFeature([], "int64"),
}

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "train.tfrecord")

    start = time.perf_counter()
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch(columns)
    written = time.perf_counter()
    positives = sum(batch["label"].sum() for batch in tfrio.read_batches(path, features, 256))
    read = time.perf_counter()

    assert positives == columns["label"].sum()
    print(f"{RECORDS:,} records, {path.stat().st_size / 1e6:.0f} MB, kernels {tfrio.kernels()}")
    print(f"wrote {RECORDS / (written - start):,.0f} records/s")
    print(f"read  {RECORDS / (read - written):,.0f} records/s")
