"""What `tfrio inspect` shows of a TFDS folder."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfrio._arrays import dtype_name
from tfrio._storage import TfdsFolder, named_file
from tfrio.tfds._features import FEATURES, Leaf, leaves, read_features
from tfrio.tfds._tensors import Tensor, Unreadable


class Summary(NamedTuple):
    """All of it can be written as JSON."""

    folder: str
    name: str
    version: str
    splits: dict[str, int]
    # By path: "dtype", "shape" (with None for any length) and "note". The first two are None for
    # a feature that cannot be read.
    features: dict[str, dict[str, Any]]
    # The lines of Python that load it.
    code: list[str]


def summarize(path: str) -> Summary | None:
    """Describe a TFDS folder, or return None if `path` is anything else."""
    if not (folder := _tfds_folder(path)):
        return None
    features = {leaf.path: _described(leaf) for leaf in leaves(read_features(folder))}
    readable = [name for name, feature in features.items() if feature["dtype"]]
    split = "train" if "train" in folder.splits else next(iter(folder.splits), "all")
    keys = f", keys={readable!r}" if len(readable) < len(features) else ""
    code = ["import tfrio", f"source = tfrio.tfds.load({str(folder.root)!r}, {split!r}{keys})"]
    return Summary(str(folder.root), folder.name, folder.version, folder.counts, features, code)


def _tfds_folder(path: str) -> TfdsFolder | None:
    given = named_file(path)
    try:
        if given.child(FEATURES).exists():
            return TfdsFolder.at(given)
        folder = TfdsFolder.find(given, look_below=True)
        return folder if folder and folder.root.child(FEATURES).exists() else None
    except OSError:  # Whoever reads the path as records will say what is wrong with it.
        return None


def _described(leaf: Leaf) -> dict[str, Any]:
    tensor, spec = leaf.tensor, leaf.spec()
    if isinstance(spec, Unreadable):
        return {"dtype": None, "shape": None, "note": spec.reason}
    assert isinstance(tensor, Tensor)
    flags = {
        tensor.encoding: tensor.encoding != "none",
        "label": leaf.labels,
        "optional": tensor.optional,
    }
    note = ", ".join(word for word, is_set in flags.items() if is_set)
    return {"dtype": dtype_name(tensor.dtype), "shape": list(tensor.shape), "note": note}
