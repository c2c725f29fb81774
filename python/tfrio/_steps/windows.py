"""A `Source` of the steps within records, such as those of episodes and videos."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np

from tfrio._arrays import Offsets
from tfrio._read import Source
from tfrio._schema import Spec, as_specs
from tfrio._steps.features import Feature, with_steps
from tfrio._steps.items import Window, Windows
from tfrio._steps.step_index import records_of

_FARTHEST = 2**31


def windows(
    source: Source,
    offsets: Mapping[str, Sequence[SupportsIndex] | SupportsIndex | None],
    *,
    index: str | os.PathLike[str] | None = None,
) -> Source:
    """Make a `Source` with an item for each step of each record, by record and then by step.

    One checked pass over the records builds a step index. After it, an item reads, checks and
    decodes only its own steps.

    Args:
        source: Records with a schema. A step is an entry of a feature list, or of an array's first
            axis. In each record, all the features that are cut must have as many steps.
        offsets: For each feature, by its keys joined with "/", the steps wanted relative to the
            item's own: a range or a list, an int for one step with no axis, or None for a feature
            of the whole record.
        index: A folder that keeps the step index, so that the pass is made only once. By default
            it is the folder of the source's indexes, if it has one.

    Returns:
        Items of `(values, valid)`, two dicts under the keys of `offsets`. A step beyond either end
        of its record repeats the nearest one, and `valid` is false there.

    Raises:
        ValueError: A key is not in the schema, or has offsets but no step axis.
        ParseError: A record does not fit the schema, or its features' steps disagree.
        DataLossError: A record is damaged, or an index is stale.

    Examples:
        >>> with tfrio.TFRecordWriter("episodes") as writer:
        ...     writer.write_example({"reward": [1, 2, 3]})
        >>> episodes = tfrio.Source("episodes", {"reward": tfrio.RaggedFeature("int64")})
        >>> values, valid = tfrio.windows(episodes, {"reward": [0, 1]})[2]
        >>> values["reward"].tolist(), valid["reward"].tolist()
        ([3, 3], [True, False])
    """
    records = records_of(source)
    if not isinstance(offsets, Mapping):
        raise TypeError(f"offsets must be a dict such as {{'action': range(8)}}, not {offsets!r}")
    context, lists = as_specs(records.features), as_specs(records.sequence_features)
    if not context and not lists:
        raise ValueError("windows needs a schema: give Source features, as from infer_features")
    wanted = [_window(context, lists, name, steps) for name, steps in offsets.items()]
    if all(window.form == "whole" for window in wanted):
        raise ValueError("offsets must give steps for at least one feature, such as 0 or range(8)")
    items = Windows(records, source._selected(np.arange(len(source))), wanted, index)
    return Source._of(items, f"windows of {source!r}")


def _window(context: dict[str, Spec], lists: dict[str, Spec], name: str, steps: Any) -> Window:
    if name not in context and name not in lists:
        raise ValueError(f"the schema has no feature {name!r}; it has {[*context, *lists][:100]}")
    # A SequenceExample may have the same key in both of its parts.
    is_list = name in lists and not (steps is None and name in context)
    spec = (lists if is_list else context)[name]
    if steps is None:
        return Window(Feature(name, spec, is_list), np.zeros(1, np.int64), "whole")
    offsets = _as_offsets(name, steps)
    feature = with_steps(name, spec, is_list, offsets.size)
    return Window(feature, offsets.reshape(-1), "steps" if offsets.ndim else "one step")


def _as_offsets(name: str, steps: Any) -> Offsets:
    offsets = np.asarray(steps)
    if not offsets.size:
        raise ValueError(f"the offsets of {name!r} are empty")
    if offsets.ndim > 1 or offsets.dtype.kind not in "iu":
        raise TypeError(f"the offsets of {name!r} must be ints, an int or None, not {steps!r}")
    if max(-int(offsets.min()), int(offsets.max())) > _FARTHEST:
        raise ValueError(f"the offsets of {name!r} must be within {_FARTHEST} steps")
    return offsets.astype(np.int64)
