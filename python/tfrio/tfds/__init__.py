"""The folders of TensorFlow Datasets, RLDS included, with neither TensorFlow nor TFDS."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import tfrio
from tfrio._index import Catalog, FileSet
from tfrio._read import Records, describe_files
from tfrio._schema import compile_schema
from tfrio._storage import TfdsFolder, named_file
from tfrio.tfds._features import leaves, read_features
from tfrio.tfds._info import Info, info, schema_of
from tfrio.tfds._splits import select
from tfrio.tfds._steps import Steps
from tfrio.tfds._summary import Summary as Summary
from tfrio.tfds._summary import summarize as summarize
from tfrio.tfds._writing import write

__all__ = ["Info", "Steps", "info", "load", "write"]


def load(
    folder: str | os.PathLike[str],
    split: str,
    *,
    keys: Iterable[str] | None = None,
    decode_images: bool = True,
    index: str | os.PathLike[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> tfrio.Source:
    """Open a split of a TFDS folder. No shard is scanned before one of its records is read.

    Args:
        folder: As for `info`.
        split: A TFDS split string, such as "train", "train[:10%]" or "train+test".
        keys: The features to read, by path ("steps/action") or prefix ("steps"). By default all.
        decode_images: False gives each image as its encoded bytes.
        index: A folder that keeps each shard's index, as for `Source`.
        storage_options: As for `Source`.

    Returns:
        The records in file order, each a nested dict equal to that of `tfds.as_numpy`. A nested
        data set, such as RLDS's `steps`, is a dict of arrays with a leading step axis.

    Raises:
        ValueError: `split` or `keys` names what is not there, or a feature's class is unknown.
        ParseError: As for `info`.
        DataLossError: On reading, a shard has another number of records than the metadata says.
    """
    found = TfdsFolder.at(named_file(folder, storage_options, "folder"))
    tree = read_features(found)
    schema = schema_of(tree, None if keys is None else _paths(tree, keys), decode_images)
    compile_schema(schema)
    shards, selection = select(found, split)
    files = FileSet(tuple(shards), compression="", storage_options=storage_options)
    records = Records(Catalog(files, index, counts=list(shards.values())), schema)
    return tfrio.Source._of(records, describe_files(files.files), selection)


def _paths(tree: dict[str, Any], keys: Iterable[str]) -> set[str]:
    """Return the paths that `keys` name. One feature's whole path is no prefix of others."""
    known = [leaf.path for leaf in leaves(tree)]
    paths: set[str] = set()
    for key in [keys] if isinstance(keys, str) else keys:
        if not isinstance(key, str):
            raise TypeError(f"keys must be paths such as 'steps/action', not {key!r}")
        prefix = key.rstrip("/") + "/"
        matches = [key] if key in known else [path for path in known if path.startswith(prefix)]
        if not matches:
            raise ValueError(f"no feature is at or under {key!r}; the features are {known[:100]}")
        paths.update(matches)
    return paths
