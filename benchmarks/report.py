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
from statistics import geometric_mean
from typing import Any

import tfrio
from benchmarks.bench import Bench
from benchmarks.environments import RELEASE
from benchmarks.results import Measurement, Table

_LIBRARIES = ("numpy", "protobuf", "isal", "zlib-ng")


def as_json(tables: Mapping[str, Table], bench: Bench, command: str, seconds: float) -> str:
    installed = {package.name: package.version for package in distributions()}
    libraries = {name: installed[name] for name in _LIBRARIES if name in installed}
    run = {
        "format": 2,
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


def summary(facts: dict[str, Any], tables: Iterable[Table]) -> str:
    """Return the one table that a run prints, and what went wrong."""
    lines = [_markdown_table(["Job", "", "Speed", "Times as fast as"], _summary_rows(tables)), ""]
    if facts["not_installed"]:
        lines.append(f"Not installed: {', '.join(facts['not_installed'])}.")
    lines += [f"**Failed:** {failure}" for failure in facts["failures"]]
    return "\n".join(lines).rstrip() + "\n"


def _summary_rows(tables: Iterable[Table]) -> Iterator[list[str]]:
    for table in tables:
        for label, baselines in table.baselines.items():
            if row := table.rows.get(label):
                speed = geometric_mean(cell.best for cell in row.values())
                ratios = {baseline: table.ratio(label, baseline) for baseline in baselines}
                beside = (f"{name} {figure(ratio)}" for name, ratio in ratios.items() if ratio)
                yield [table.title, label, f"{figure(speed)} {table.unit}", "; ".join(beside)]


def as_markdown(facts: dict[str, Any], tables: Sequence[Table]) -> str:
    """Return the summary, and then every figure."""
    blocks = ["# Benchmark results", _preamble(facts), summary(facts, tables).rstrip()]
    for table in tables:
        if table.rows:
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
    return "\n".join(f"- {line}" for line in lines)


def _pairs(values: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _figure_rows(table: Table) -> Iterator[list[str]]:
    for label, row in table.rows.items():
        yield [label, *(_cell(row.get(column)) for column in table.columns)]


def _cell(cell: Measurement | None) -> str:
    if cell is None:
        return "-"
    return figure(cell.best) + (f" ({cell.spread:.0%})" if len(cell.samples) > 1 else "")


def figure(value: float) -> str:
    """Show about three significant digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def _markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Pad the cells, so that the table can be read in a terminal too."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
