"""What a windowed shuffle fetches, what resuming it fetches, and the memory that it takes."""

from __future__ import annotations

import itertools
from collections import deque
from pathlib import Path

import tfrio
from benchmarks.bench import Bench, Call
from benchmarks.fresh import peak_megabytes
from benchmarks.jobs import SWEPT
from benchmarks.peers.common import schema
from benchmarks.results import Measurement, Table, Verdict, at_most
from benchmarks.tables.window import indexed_copies, window_of
from benchmarks.task import Task
from tests.web_server import WebServer

TITLE, UNIT = "The costs of a windowed shuffle", "the unit of each row"

_SHARE = "fetched by one of 4 ranks, times its share"
_REQUEST = "mean request, KB"
_RESUME = "fetched by the first batch after a late resume on 3 ranks, in windows"
_MEMORY = "peak memory beyond the window, MB"
_MEMORY_AT_TEN_TIMES = "the same at ten times the data"


def loader_of(paths: str | list[str], task: Task, rank: int = 0, ranks: int = 1) -> tfrio.Loader:
    arguments = paths, schema(tfrio, task.context), task.batch_size
    return tfrio.Loader(
        *arguments,
        shuffle_window=window_of(task),
        rank=rank,
        world_size=ranks,
        even=False,
        threads=2,
    )


def epoch_peak(paths: list[str], task: Task) -> float:
    return peak_megabytes(lambda: deque(loader_of(paths, task), 0))


def _fetches(path: Path, task: Task) -> dict[str, float]:
    size = path.stat().st_size
    with WebServer(path.parent) as server:
        url = f"{server.url}/{path.name}"
        loader = loader_of(url, task, 1, 4)
        server.clear_log()
        deque(loader, 0)
        figures = {
            _SHARE: server.sent / (size / 4),
            _REQUEST: server.sent / len(server.requests) / 1e3,
        }
        deque(itertools.islice(loader, len(loader) * 9 // 10), 0)
        fetched = 0
        for rank in range(3):
            resumed = loader_of(url, task, rank, 3)
            resumed.load_state_dict(loader.state_dict())
            server.clear_log()
            next(iter(resumed), None)
            fetched += server.sent
    return figures | {_RESUME: fetched / 3 / (size * window_of(task) / task.records)}


def run(bench: Bench, table: Table) -> None:
    for name, data in bench.each_workload(SWEPT):
        task, plain, compressed = indexed_copies(data)
        window = plain.stat().st_size * window_of(task) / task.records / 1e6
        for column, path in (name, plain), (f"{name}, gzip", compressed):
            figures = _fetches(path, task) if bench.has("aiohttp") else {}
            for label, copies in (_MEMORY, 1), (_MEMORY_AT_TEN_TIMES, 10):
                figures[label] = (
                    bench.once(Call("tfrio", epoch_peak, [str(path)] * copies, task)) - window
                )
            for label, figure in figures.items():
                table.add(label, column, Measurement([figure]))
    rows = {label: [cell.best for cell in row.values()] for label, row in table.rows.items()}
    if _SHARE in rows:
        request = min(rows[_REQUEST])
        table.verdicts += [
            at_most(1.25, "most fetched by a rank", max(rows[_SHARE]), "shares"),
            Verdict("smallest mean request", request, " KB", "at least 256 KB", request >= 256),
            Verdict("most fetched for a rank's first batch", max(rows[_RESUME]), " windows"),
        ]
    if rows:
        peak = max(rows[_MEMORY] + rows[_MEMORY_AT_TEN_TIMES])
        table.verdicts.append(at_most(64, "most memory beyond the window", peak, "MB"))
