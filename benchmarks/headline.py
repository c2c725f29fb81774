"""The main jobs against the release, TensorFlow and the disk, and how they would scale."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from statistics import geometric_mean, mean
from typing import NamedTuple

from benchmarks.jobs import LATER_EPOCH, LIMIT, ONE, TENSORFLOW, TFRIO, TWO, released
from benchmarks.results import Table


class Headline(NamedTuple):
    title: str
    job: str
    label: str
    # The least speed, as a multiple of the release's.
    target: float
    # The job whose TensorFlow and plain rows it is compared with.
    baselines: str
    # The row whose release it is compared with, if not its own.
    released_as: str = ""


HEADLINES = (
    Headline("In order, 1 thread", "read", ONE, 1.25, "read"),
    Headline("In order, 2 threads", "read", TWO, 1.3, "read"),
    Headline("Exact shuffle, 2 threads", "shuffle", TWO, 2.3, "shuffle"),
    Headline("The same, a later epoch", "shuffle", LATER_EPOCH, 2.3, "shuffle"),
    Headline("`Source.batch`", "shuffle", "tfrio, Source.batch", 2.3, "shuffle"),
    Headline("`write_batch`, 2 threads", "write-threads", TWO, 1.5, "write", released_as=ONE),
    Headline("`write_example`", "write", "tfrio, write_example", 1.3, "write"),
    Headline("`torch.Dataset`, 2 workers", "dataloader", TFRIO, 3, "read"),
)
HEADLINE_JOBS = (*dict.fromkeys(headline.job for headline in HEADLINES), "gil")
HEADLINE_COLUMNS = ("Job", "Release", "Lowest", "Target", "Met", "TensorFlow", "Share of plain")

# The job that has rows for one and two threads, by its row in the table of the GIL.
_THREADED = {"In order": "read", "Shuffled": "shuffle", "Write": "write-threads"}
SCALING_COLUMNS = ("Job", "Estimate from", "Serial share", "2 cores", "16 cores", "64 cores")


def headline_rows(tables: Mapping[str, Table]) -> Iterator[list[str]]:
    for title, job, label, target, baselines, released_as in HEADLINES:
        if not (table := tables.get(job)) or label not in table.rows:
            continue
        cells = ["-", "-", f"{target:g}x", "-"]
        if ratios := table.ratios(label, released(released_as or label)):
            ratio, lowest = geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
            met = "yes" if ratio >= target else "**no**"
            cells = [f"{ratio:.2f}x", f"{ratios[lowest]:.2f}x, {lowest}", f"{target:g}x", met]
        for baseline, form in [(TENSORFLOW, "{:.1f}x"), (LIMIT, "{:.0%}")]:
            ratios = table.ratios(label, baseline, tables.get(baselines))
            cells.append(form.format(geometric_mean(ratios.values())) if ratios else "-")
        yield [title, *cells]


def scaling_rows(tables: Mapping[str, Table]) -> Iterator[list[str]]:
    """Estimate each job's serial share in two ways, and apply Amdahl's law to it."""
    for title, job in _THREADED.items():
        shares = {}
        if job in tables and (ratios := tables[job].ratios(TWO, ONE)):
            shares["Two threads against one"] = serial_share(geometric_mean(ratios.values()))
        if "gil" in tables and (row := tables["gil"].rows.get(title)):
            shares["Time that holds the GIL"] = mean(cell.best for cell in row.values()) / 100
        for method, share in shares.items():
            gains = (f"{speed_up(share, cores):.1f}x" for cores in (2, 16, 64))
            yield [title, method, f"{share:.0%}", *gains]


def speed_up(serial: float, cores: int) -> float:
    return 1 / (serial + (1 - serial) / cores)


def serial_share(speed_up_on_two: float) -> float:
    return min(max(2 / speed_up_on_two - 1, 0.0), 1.0)
