"""The pipeline of `jpeg.py`, beside DALI and PyTorch's DataLoader."""

from __future__ import annotations

from benchmarks import photographs
from benchmarks.bench import Bench, Call
from benchmarks.peers import jpeg_pipelines as pipelines
from benchmarks.results import Table

TITLE, UNIT = "JPEGs, beside other loaders", "images a second"

_DATALOADERS = {
    "DataLoader, Pillow": pipelines.augment_with_pillow,
    "DataLoader, tfrio.image": pipelines.augment,
}


def run(bench: Bench, table: Table) -> None:
    if not photographs.are_installed(bench):
        return
    for column, path in photographs.each_file(bench):
        theirs = {"DALI on the CPU": Call("dali", pipelines.dali, path, f"{path}.index")} | {
            label: Call("tfrio-torch", pipelines.dataloader, path, transform)
            for label, transform in _DATALOADERS.items()
        }
        bench.race(table, column, {"tfrio": Call("tfrio", pipelines.loader, path), **theirs})
        table.compare("tfrio", *theirs)
