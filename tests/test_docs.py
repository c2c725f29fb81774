"""The manual is true: its code runs, its commands print what it shows, and its links lead on."""

import doctest
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tfrio
from manual import BLOCK, PAGES, blocks
from support import ROOT, require

IMPORT = re.compile(r"^\s*(?:import|from) (?:tfrio\.)?(\w+)", re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")
PEERS = {"accelerate", "duckdb", "grain", "lightning", "polars", "torch", "torchdata"}
SPARK_PAGE = ROOT / "docs/spark.md"  # tests/spark runs it, on the cluster that it has started.
RECIPES = ROOT / "docs/recipes.md"  # tests/recipes runs it, and watches the frameworks.
RUN_HERE = [page for page in PAGES if page not in (SPARK_PAGE, RECIPES)]
REFERENCE = ROOT / "docs/reference.md"


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def run(script, folder):
    result = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def shown_by(command, folder):
    """Return what a terminal would show of a shell command: both streams, in order."""
    return subprocess.run(
        ["sh", "-c", f'tfrio() {{ "$0" -m tfrio "$@"; }}; {command} 2>&1', sys.executable],
        cwd=folder,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ).stdout


@pytest.mark.slow
@each([p for p in RUN_HERE if blocks(p, "python") or blocks(p, "console")])
def test_code_runs_and_commands_print_what_is_shown(page, tmp_path):
    """A page's Python runs as one script in an empty folder, and then its commands run there."""
    code = blocks(page, "python")
    source = "\n".join(code)
    require(*PEERS.intersection(IMPORT.findall(source)))
    (tmp_path / "page.py").write_text(source, "utf-8")
    run("page.py", tmp_path)
    for command, output in COMMAND.findall("".join(blocks(page, "console"))):
        assert command.startswith("tfrio "), "other commands belong in an `sh` block"
        assert shown_by(command, tmp_path) == output, command


@each(PAGES)
def test_no_block_escapes_by_its_language(page):
    known = {"python", "console", "sh", "text"}
    known |= {SPARK_PAGE: {"sql"}, REFERENCE: {"pycon"}}.get(page, set())
    assert {language for language, _ in BLOCK.findall(page.read_text("utf-8"))} <= known


@each(PAGES)
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page_and_the_examples_are_listed():
    for listing, pattern in [("README.md", "docs/*.md"), ("examples/README.md", "examples/*.py")]:
        page = ROOT / listing
        linked = {page.parent / link for link in LINK.findall(page.read_text("utf-8"))}
        assert set(ROOT.glob(pattern)) - linked == set()


@pytest.mark.slow
def test_the_reference_is_current(tmp_path):
    require("griffe")
    generated = run(ROOT / "docs/tools/reference.py", tmp_path)
    stored = REFERENCE.read_text("utf-8")
    assert stored == generated, "run: python docs/tools/reference.py > docs/reference.md"


@pytest.mark.slow
@pytest.mark.parametrize("example", blocks(REFERENCE, "pycon"), ids=lambda code: code[4:44])
def test_a_docstrings_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    require(*PEERS.intersection(re.findall(r"tfrio\.(\w+)", example)))
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(example, {"np": np, "tfrio": tfrio}, "", None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert results.attempted and not results.failed


@pytest.mark.slow
def test_quickstart_prints_its_speed(tmp_path):
    assert re.search(r"read +[\d,]+ records/s", run(ROOT / "examples/quickstart.py", tmp_path))
