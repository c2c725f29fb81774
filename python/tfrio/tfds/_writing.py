"""Writing the splits of a TFDS folder."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Any

from tfrio._compression import TFRecordOptions
from tfrio._read import Records, Source
from tfrio._schema import Features, as_specs
from tfrio._storage import named_file
from tfrio._write import Build, Recipe, Shard
from tfrio.tfds._description import Description
from tfrio.tfds._features import leaves
from tfrio.tfds._info import Info
from tfrio.tfds._output import OutputFolder


def write(
    folder: str | os.PathLike[str],
    splits: Mapping[str, Any],
    features: Features,
    *,
    make: Callable[[Any], object] | None = None,
    name: str | None = None,
    version: str = "1.0.0",
    labels: Mapping[str, Any] | None = None,
    shards: int | None = None,
    processes: int | None = None,
    executor: Executor | None = None,
    resume: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> Info:
    """Build splits on all cores, and publish them as a data set that TFDS loads.

    Nothing appears until every split is done. Each replaces the folder's split of that name, and
    the folder's other splits stay.

    Args:
        folder: A path or a URL. The files go in `folder/version`.
        splits: The items of each split, as for `write_shards`. With no `make`, a loaded split
            that has these features is copied without decoding it.
        features: The schema, with `Steps` for a nested data set, or one that `info` gave.
        make: Takes an item, and gives a dict, `None` to skip it, or an iterator of those.
        name: The data set's name. By default, that of `folder`.
        version: Three numbers.
        labels: The class names of integer features and masks, by path. A value of such a feature
            may be given by its name.
        shards: How many files each split gets. It is as for `write_shards`, and so are
            `processes`, `executor`, `resume` and `storage_options`.

    Returns:
        What `info` now says of this version.

    Raises:
        ValueError: TFDS cannot express a spec or a name, the splits that stay have other features,
            or a split has no records.
        Exception: Whatever `make` raises, with the item named.

    Examples:
        >>> features = {"text": tfrio.FixedLenFeature([], "string")}
        >>> splits = {"train": [{"text": "good"}, {"text": "bad"}], "test": [{"text": "fine"}]}
        >>> tfrio.tfds.write("reviews", splits, features, processes=1).splits
        {'train': 2, 'test': 1}
    """
    if not isinstance(splits, Mapping):
        raise TypeError("splits must map each split's name to its items: {'train': items}")
    output = OutputFolder(
        named_file(folder, storage_options, "folder"), name, version, list(splits)
    )
    description = Description(features, output.kept_labels(features) if labels is None else labels)
    output.check(description)
    # With an empty schema for feature lists, a SequenceExample is refused.
    recipe = Recipe(make, TFRecordOptions(), False, description.storing_schema(), {})
    staged: dict[str, list[Shard]] = {}
    with output.restoring_info(), Build(output.transaction(), processes, executor, resume) as build:
        for split, items in splits.items():
            is_copy = make is None and isinstance(items, Source)
            what, how = _copying(items, recipe, description) if is_copy else (items, recipe)
            staged[split] = build.stage(what, how, shards, label=split)
            if not any(shard.records for shard in staged[split]):
                raise ValueError(f"the items of {split!r} gave no records, which TFDS cannot load")
        output.publish(build.transaction, staged, description)
    return output.info()


def _copying(source: Source, recipe: Recipe, description: Description) -> tuple[Source, Recipe]:
    """Choose the cheapest way to write a Source's records. A recipe with no `make` copies bytes."""
    records = source._items
    if not isinstance(records, Records) or not _is_stored_alike(source, description):
        return source, dataclasses.replace(recipe, make=lambda item: item)
    keys = {key.key for name, spec in as_specs(recipe.features).items() for key in spec._keys(name)}
    lists = Source._of(Records(records.catalog, None), source._description, source._selection)
    if not len(source) or lists[0].keys() <= keys:
        return source, recipe

    # The features that `load(keys=...)` left out are still in the records.
    def trimmed(record: dict[str, Any]) -> dict[str, Any]:
        return {key: values for key, values in record.items() if key in keys}

    return lists, Recipe(trimmed, recipe.options)


def _is_stored_alike(source: Source, description: Description) -> bool:
    if type(source).__getitem__ is not Source.__getitem__ or source.sequence_features is not None:
        return False
    specs = as_specs(source.features)
    for leaf in leaves(description.tree):
        # Encoded images are taken on trust only if a folder has described them.
        is_trusted = leaf.path in description.inherited
        if specs.pop(leaf.path, None) not in (leaf.spec(), leaf.spec(decode_images=not is_trusted)):
            return False
    return not specs
