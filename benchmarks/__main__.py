"""Measure tfrio beside the peers that are installed.

With no options, it measures what the README quotes. It prints one table, and writes results.md,
results.json and chart.svg.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tfrio
from benchmarks import chart, environments, own_files, report, suite
from benchmarks.bench import Bench
from benchmarks.environments import ROOT
from benchmarks.processes import PEERS, Peers, package_of
from benchmarks.results import Table
from benchmarks.suite import DEFAULT_JOBS, TITLES_AND_UNITS
from benchmarks.workloads import WORKLOADS

_TINY: dict[str, Any] = {"scale": 0.003, "seconds": 0.02, "repeats": 1}
_PEERS = sorted(set(map(package_of, PEERS)) - {"tfrio", "release"})
_OWN_FILES = "your-files"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument

    def add_filter(flag: str, names: Iterable[str], default: Iterable[str], nargs: str) -> None:
        choices = list(names)
        text = f"only these, of: {' '.join(choices)}"
        add(flag, nargs=nargs, choices=choices, default=list(default), metavar="NAME", help=text)

    add("paths", nargs="*", metavar="PATH", help="measure reading these files instead")
    add_filter("--jobs", TITLES_AND_UNITS, DEFAULT_JOBS, "+")
    add("--all", dest="jobs", action="store_const", const=list(TITLES_AND_UNITS), help="every job")
    add_filter("--workloads", WORKLOADS, WORKLOADS, "+")
    add_filter("--peers", _PEERS, _PEERS, "*")
    add("--scale", type=float, default=1.0, help="multiply the number of records (1)")
    add("--seconds", type=float, default=0.1, help="the least time of one repeat (0.1)")
    add("--repeats", type=int, default=3, help="timed runs for each figure (3)")
    add("--tiny", action="store_true", help="a few records once, to check that everything works")
    add("--output", type=Path, default=ROOT / "build" / "benchmarks", help="(build/benchmarks)")
    add("--scratch", type=Path, help="a folder on the disk to measure (the temporary folder)")
    add(
        "--environments",
        type=Path,
        default=os.environ.get("TFRIO_PEERS", ROOT / "build" / "peers"),
        help="where the optional peers' environments are ($TFRIO_PEERS, or build/peers)",
    )
    add("--release", type=Path, metavar="DIR", help="also measure the release in this folder")
    add("--install-peers", action="store_true", help="fill those two folders, and stop")
    add("--report", type=Path, help="measure nothing: make the tables and chart of a results.json")
    return parser


def _install_peers(args: argparse.Namespace) -> int:
    ready = {
        name: environments.install(name, args.environments)
        for name in args.peers
        if name in environments.ENVIRONMENTS
    }
    if args.release:
        ready["release"] = environments.install_release(args.release)
    for name, worked in ready.items():
        print(f"{name}: {'ready' if worked else 'could not be installed'}")
    return 0 if all(ready.values()) else 1


def _measure(args: argparse.Namespace) -> str:
    """Run the jobs, and return the results as JSON."""
    if args.paths:
        tables = {_OWN_FILES: Table(_OWN_FILES, own_files.TITLE, own_files.UNIT)}
    else:
        tables = {name: Table(name, *TITLES_AND_UNITS[name]) for name in args.jobs}
    size = _TINY if args.tiny else {name: getattr(args, name) for name in _TINY}
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="tfrio-benchmarks-", dir=args.scratch) as folder:
        scratch = Path(folder).absolute()
        peers = Peers({"tfrio", *args.peers}, args.environments, args.release, scratch)
        with contextlib.closing(peers):
            bench = Bench(peers, scratch, args.workloads, **size)
            try:
                if args.paths:
                    own_files.run(bench, tables[_OWN_FILES], args.paths)
                else:
                    suite.fill(tables, bench)
            except KeyboardInterrupt:
                bench.failures.append("the run was interrupted")
    bench.has("matplotlib")
    command = shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]])
    return report.as_json(tables, bench, command, time.perf_counter() - start)


def _report(run: dict[str, Any], output: Path) -> None:
    tables = [Table.from_json(saved) for saved in run["tables"].values()]
    (output / "results.md").write_text(report.as_markdown(run, tables))
    print(report.summary(run, tables), end="")
    charted = [table for table in tables if table.name in (*DEFAULT_JOBS, _OWN_FILES)]
    if not (importlib.util.find_spec("matplotlib") and chart.draw(charted, output / "chart.svg")):
        # An earlier run's chart must not pass for this one's.
        (output / "chart.svg").unlink(missing_ok=True)
    print(f"Every figure is in {output / 'results.md'}", file=sys.stderr)


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    if min(args.scale, args.seconds, args.repeats) <= 0:
        parser.error("--scale, --seconds and --repeats must be more than 0")
    args.environments = args.environments.absolute()
    args.release = args.release and args.release.resolve()
    if args.install_peers:
        return _install_peers(args)
    args.output.mkdir(parents=True, exist_ok=True)
    saved = args.report or args.output / "results.json"
    if not args.report:
        try:
            saved.write_text(_measure(args))
        except (tfrio.Error, OSError, ValueError) as error:
            if not args.paths:
                raise
            parser.exit(1, f"{error}\n")
    run = json.loads(saved.read_text())
    _report(run, args.output)
    return 1 if run["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
