"""A run as JSON, and as Markdown made from that."""

from __future__ import annotations

import json
import os
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import tfrio
from benchmarks import headline
from benchmarks.bench import Bench
from benchmarks.environments import RELEASE
from benchmarks.jobs import LIMIT
from benchmarks.results import Measurement, Table

_LIBRARIES = ("numpy", "protobuf", "isal", "zlib-ng")


def as_json(tables: Mapping[str, Table], bench: Bench, command: str, seconds: float) -> str:
    installed = {package.name: package.version for package in distributions()}
    libraries = {name: installed[name] for name in _LIBRARIES if name in installed}
    run = {
        "format": 1,
        "command": command,
        "seconds": round(seconds),
        "machine": _machine(),
        "versions": {"python": platform.python_version(), **bench.peers.versions, **libraries},
        "release": RELEASE,
        "repeats": bench.repeats,
        "not_installed": list(dict.fromkeys(bench.peers.missing)),
        "failures": bench.failures,
        "tables": {name: asdict(table) for name, table in tables.items()},
    }
    rounded = json.loads(json.dumps(run), parse_float=lambda text: float(f"{float(text):.4g}"))
    # A measurement, which lies six levels deep, gets one line.
    return re.sub(r"\n {6,}|\n {5}(?=})", " ", json.dumps(rounded, indent=1)) + "\n"


def _machine() -> dict[str, Any]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "kernels": tfrio.kernels(),
    }


def as_markdown(facts: dict[str, Any], by_job: Mapping[str, Table]) -> str:
    tables = [table for table in by_job.values() if table.rows]
    blocks = ["# Benchmark results", _preamble(facts)]
    if rows := list(headline.headline_rows(by_job)):
        text = f"Speed as a multiple of the release's ({facts['release']}) and of TensorFlow's."
        blocks += ["## Headline", text, _markdown_table(headline.HEADLINE_COLUMNS, rows)]
    if rows := list(headline.scaling_rows(by_job)):
        text = "Speed as a multiple of one thread's, by Amdahl's law: estimated, not measured."
        blocks += ["## More cores", text, _markdown_table(headline.SCALING_COLUMNS, rows)]
    for heading, with_target in [("Targets", True), ("Other comparisons", False)]:
        if rows := list(_verdict_rows(tables, with_target)):
            header = ["Job", "Comparison", "Measured", *(["Target", "Met"] * with_target)]
            blocks += [f"## {heading}", _markdown_table(header, rows)]
    for table in tables:
        blocks += [f"## {table.title}", f"Job `{table.name}`, in {table.unit}."]
        blocks.append(_markdown_table(["", *table.columns], _figure_rows(table)))
    return "\n\n".join(blocks) + "\n"


def _preamble(facts: dict[str, Any]) -> str:
    machine = facts["machine"]
    lines = [
        f"Command: `{facts['command']}`, which took {facts['seconds']} s.",
        "Machine: {cpu}, {cores} cores, {memory_gib} GiB, {system}.".format(**machine),
        f"Kernels: {_pairs(machine['kernels'])}.",
        f"Versions: {_pairs(facts['versions'])}.",
        f"A figure is the best of {facts['repeats']} or more repeats; in brackets is how far the "
        "median repeat fell short of it. Means are geometric.",
    ]
    if facts["not_installed"]:
        lines.append(f"Not installed: {', '.join(facts['not_installed'])}.")
    lines += [f"**Failed:** {failure}" for failure in facts["failures"]]
    return "\n".join(f"- {line}" for line in lines)


def _pairs(values: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _verdict_rows(tables: Iterable[Table], with_target: bool) -> Iterator[list[str]]:
    for table in tables:
        for verdict in table.verdicts:
            if bool(verdict.target) == with_target:
                outcome = [verdict.target, "yes" if verdict.met else "**no**"] * with_target
                yield [table.name, verdict.what, figure(verdict.figure) + verdict.unit, *outcome]


def _figure_rows(table: Table) -> Iterator[list[str]]:
    for label, row in table.rows.items():
        yield [label, *(_cell(row.get(column)) for column in table.columns)]
    for label in table.rows:
        if label.partition(",")[0] == "tfrio" and (shares := table.ratios(label, LIMIT)):
            cells = (f"{shares[name]:.0%}" if name in shares else "-" for name in table.columns)
            yield [f"{label}, as a share of plain", *cells]


def _cell(cell: Measurement | None) -> str:
    if cell is None:
        return "-"
    return figure(cell.best) + (f" ({cell.spread:.0%})" if len(cell.samples) > 1 else "")


def figure(value: float) -> str:
    """Show about three significant digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def _markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
