"""The time and memory of `tfrio convert --shuffle`, at two sizes that both need the disk."""

from __future__ import annotations

import numpy as np

import tfrio
from benchmarks.bench import Bench
from benchmarks.converting import TIMES, add_costs, judge_growth
from benchmarks.results import Table, at_most

TITLE, UNIT = "Shuffling 150 MB and 1.5 GB from gzip", "processor seconds; MB above the start"

RECORDS, RECORD_SIZE, BATCH_SIZE = 150_000, 1000, 1000


def run(bench: Bench, table: Table) -> None:
    sources, target = [bench.scratch / f"{times}.gz" for times in TIMES], bench.scratch / "out"
    random = np.random.default_rng(0)
    texts = [random.bytes(RECORD_SIZE // 8).hex() * 4 for _ in range(BATCH_SIZE)]
    for times, source in zip(TIMES, sources, strict=True):
        with tfrio.TFRecordWriter(source, tfrio.TFRecordOptions("GZIP", compression_level=1)) as w:
            for start in range(0, bench.scaled(RECORDS, BATCH_SIZE) * times, BATCH_SIZE):
                w.write_batch({"id": start + np.arange(BATCH_SIZE), "text": texts})
    add_costs(bench, table, "copy", sources, target)
    add_costs(bench, table, "shuffle", sources, target, "--shuffle")
    judge_growth(table)
    peak = table.rows["shuffle"]["MB, 10x"].best
    table.verdicts.append(at_most(512, "peak of the larger shuffle", peak, "MB"))
