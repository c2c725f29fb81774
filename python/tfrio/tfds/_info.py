"""What a TFDS folder's metadata says, in tfrio's terms."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfrio._schema import AlignedGroup, Features
from tfrio._storage import TfdsFolder, named_file, reading_metadata
from tfrio.tfds._features import FEATURES, Leaf, leaves, read_features


class Info(NamedTuple):
    """What a TFDS folder's metadata says.

    Args:
        name: The data set's name.
        version: Its version, such as "1.0.0".
        splits: How many records each split has.
        features: A nested schema, which `write` and any of tfrio's readers and writers take.
        labels: The names of the classes, by the path of each feature whose classes have names.
    """

    name: str
    version: str
    splits: dict[str, int]
    features: dict[str, Any]
    labels: dict[str, list[str]]


def info(
    folder: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Info:
    """Read a TFDS folder's metadata, and none of its shards.

    Args:
        folder: The path or URL of a version's folder, or of one above it for the latest version.
        storage_options: As for `Source`.

    Returns:
        Its name, version, splits, schema and class names.

    Raises:
        FileNotFoundError: There is no data set, or it has no features.json.
        ParseError: The metadata is malformed or over a limit, or the shards are not TFRecord.
        ValueError: The folder holds several configs.
    """
    return info_of(TfdsFolder.at(named_file(folder, storage_options, "folder")))


def info_of(folder: TfdsFolder) -> Info:
    tree = read_features(folder)
    labels = {leaf.path: names for leaf in leaves(tree) if (names := _class_names(folder, leaf))}
    schema = schema_of(tree)
    if type(schema) is dict:
        schema = FolderSchema(schema, {leaf.path: leaf for leaf in leaves(tree)}, labels)
    return Info(folder.name, folder.version, folder.counts, schema, labels)


class FolderSchema(dict[str, Any]):
    """A schema that remembers what its specs do not say, such as a sample rate, for `write`."""

    def __init__(
        self, features: Features, leaves: dict[str, Leaf], labels: dict[str, list[str]]
    ) -> None:
        super().__init__(features)
        self.leaves, self.labels = leaves, labels


def schema_of(
    tree: dict[str, Any], paths: set[str] | None = None, decode_images: bool = True
) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for name, node in tree.items():
        if isinstance(node, Leaf):
            if paths is None or node.path in paths:
                schema[name] = node.spec(decode_images)
        elif (inner := schema_of(node, paths, decode_images)) or paths is None:
            schema[name] = inner
    return tree.holding(schema) if isinstance(tree, AlignedGroup) else schema


def _class_names(folder: TfdsFolder, leaf: Leaf) -> list[str]:
    if leaf.labels is None or not (file := folder.file(leaf.labels, FEATURES)).is_visible():
        return []
    with reading_metadata(file) as content:
        return list(filter(None, map(str.strip, content.decode("utf-8-sig").split("\n"))))
