"""The Python blocks of each page run in order, as one script, in an empty folder."""

import re
import subprocess
import sys

import pytest

from support import ROOT, require

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
IMPORT = re.compile(r"^\s*(?:import|from) (?:tfrio\.)?(\w+)", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")
# The package that importing each of these names needs.
OPTIONAL = {"arrow": "pyarrow", "spark": "pyspark"} | {
    name: name
    for name in [
        "accelerate",
        "duckdb",
        "grain",
        "lightning",
        "polars",
        "pyspark",
        "torch",
        "torchdata",
    ]
}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run(script, folder):
    result = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_code_runs(page, tmp_path):
    source = "\n".join(BLOCK.findall(page.read_text("utf-8")))
    require(*(OPTIONAL[name] for name in IMPORT.findall(source) if name in OPTIONAL))
    (tmp_path / "page.py").write_text(source, "utf-8")
    run("page.py", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


def test_quickstart_prints_its_speed(tmp_path):
    assert re.search(r"read +[\d,]+ records/s", run(ROOT / "examples/quickstart.py", tmp_path))
