"""Record what a release offers and stores, in a new folder.

With that release installed, run `python -m release.record NAME` in `tests`. A committed folder
never changes: when a test of it fails, the package is at fault.
"""

import itertools
import json
import os
import pickle
import re
import sys
from pathlib import Path

from manual import PAGES
from release import samples, surface


def save_table(path, table):
    """Write JSON with one entry a line."""
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in table.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def documented(names):
    """Keep the names that the manual shows: a release promises no others."""
    words = {word for page in PAGES for word in re.findall(r"\w+", page.read_text("utf-8"))}
    return {name: entry for name, entry in names.items() if words.issuperset(name.split("."))}


def interrupted(loader):
    """Return an epoch's order, and the state after some of its batches."""
    batches = iter(loader)
    taken = samples.ids(itertools.islice(batches, 1 + len(loader) // 4))
    state = json.loads(json.dumps(loader.state_dict()))
    return {"state": state, "taken": taken, "rest": samples.ids(batches)}


def record(folder):
    for part in ("surface", "files", "pickles"):
        (folder / part).mkdir(parents=True)
    for module in surface.MODULES:
        save_table(
            folder / "surface" / f"{module}.json", documented(surface.python_surface(module))
        )
    save_table(folder / "surface" / "command.json", surface.command_surface())

    samples.write_files(folder / "files")
    samples.write_indexed_files(folder / "files")
    os.chdir(folder / "files")

    values = samples.values()
    for name, value in values.items():
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(value))
    save_table(folder / "values.json", {k: samples.plain(v) for k, v in values.items()})

    epochs = {}
    for name, options in samples.LOADERS.items():
        loader = samples.loader(options)
        loader.set_epoch(samples.EPOCH)
        epochs[name] = interrupted(loader)
    for name, arguments in samples.TORCH_LOADERS.items():
        epochs[name] = interrupted(samples.torch_loader(*arguments))
    save_table(folder / "epochs.json", epochs)


if __name__ == "__main__":
    record(Path(__file__).resolve().parent / sys.argv[1])
