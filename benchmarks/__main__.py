"""Measure tfrio beside its peers, and write results.json, results.md and chart.svg."""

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

from benchmarks import chart, environments, report
from benchmarks.processes import PEERS, ROOT, Peers
from benchmarks.suite import TITLES_AND_UNITS, Suite
from benchmarks.workloads import WORKLOADS

_OURS = {name for name in PEERS if name.startswith("tfrio")}
_TINY: dict[str, Any] = {"scale": 0.003, "seconds": 0.02, "repeats": 1}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument

    def add_filter(flag: str, names: Iterable[str], at_least: str = "+") -> None:
        choices = list(names)
        text = f"only these, of: {' '.join(choices)}"
        add(flag, nargs=at_least, choices=choices, metavar="NAME", help=text)
        parser.set_defaults(**{flag.lstrip("-"): choices})

    add_filter("--jobs", TITLES_AND_UNITS)
    add_filter("--workloads", WORKLOADS)
    add_filter("--peers", (name for name in PEERS if name not in _OURS), at_least="*")
    add("--scale", type=float, default=1.0, help="multiply the number of records (1)")
    add("--seconds", type=float, default=0.3, help="the least time of one repeat (0.3)")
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
    add("--install-peers", action="store_true", help="make those environments, and stop")
    return parser


def _install_peers(wanted: Iterable[str], root: Path) -> int:
    names = [name for name in wanted if name in environments.ENVIRONMENTS]
    failed = [name for name in names if not environments.install(name, root)]
    for name in names:
        print(f"{name}: {'could not be installed' if name in failed else 'ready'}")
    return 1 if failed else 0


def _save(suite: Suite, seconds: float, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    can_draw = importlib.util.find_spec("matplotlib")
    if not can_draw:
        suite.peers.missing.append("matplotlib")
    facts = report.as_json(
        suite, shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]), seconds
    )
    markdown = report.as_markdown(suite, facts)
    (output / "results.json").write_text(json.dumps(facts, indent=1) + "\n")
    (output / "results.md").write_text(markdown)
    print(markdown, end="")
    if not (can_draw and chart.draw(suite.tables, output / "chart.svg")):
        # An earlier run's chart must not pass for this one's.
        (output / "chart.svg").unlink(missing_ok=True)


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    if min(args.scale, args.seconds, args.repeats) <= 0:
        parser.error("--scale, --seconds and --repeats must be more than 0")
    root = args.environments.absolute()
    if args.install_peers:
        return _install_peers(args.peers, root)
    size = _TINY if args.tiny else {name: getattr(args, name) for name in _TINY}
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="tfrio-benchmarks-", dir=args.scratch) as folder:
        scratch = Path(folder).absolute()
        with contextlib.closing(Peers(_OURS | set(args.peers), root, scratch)) as peers:
            suite = Suite(args.jobs, args.workloads, peers, scratch, **size)
            try:
                suite.run()
            except KeyboardInterrupt:
                suite.failures.append("the run was interrupted")
    _save(suite, time.perf_counter() - start, args.output)
    return 1 if suite.failures else 0


if __name__ == "__main__":
    sys.exit(main())
