"""A nested data set, such as the steps of an RLDS episode."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfrio._schema import AlignedGroup, Features, Spec, as_specs, copy_schema
from tfrio.tfds._specs import as_tensor


class Steps(AlignedGroup):
    """A group of features that a record has for each of its steps: TFDS's `Dataset`.

    It is a dict of specs that have the step axis. Its value is written as a list of dicts or a
    dict of arrays, and read as the latter. `steps | Steps({...})` adds features.

    Args:
        features: The schema of one step.

    Raises:
        ValueError: It is empty, or TFDS cannot express one of the specs.

    Examples:
        >>> features = {"steps": tfrio.tfds.Steps({"reward": tfrio.FixedLenFeature([], "float32")})}
        >>> record = tfrio.encode_example({"steps": [{"reward": 0}, {"reward": 1}]}, features)
        >>> tfrio.parse_single_example(record, features)["steps"]["reward"].tolist()
        [0.0, 1.0]
    """

    def __init__(self, features: Features) -> None:
        if not as_specs(features):
            raise ValueError("Steps needs at least one feature")
        stepped = _with_step_axis(copy_schema(features) or {}, "", 0)
        super().__init__(stepped, stepped.axes if isinstance(stepped, AlignedGroup) else 1)

    @classmethod
    def of(cls, group: AlignedGroup) -> Steps:
        """Mark a group whose specs have the step axis already."""
        steps = cls.__new__(cls)
        AlignedGroup.__init__(steps, group, group.axes)
        return steps


def _with_step_axis(features: Features, prefix: str, levels: int) -> dict[str, Any]:
    levels = features.axes if isinstance(features, AlignedGroup) else levels
    stepped = {
        key: _with_step_axis(inner, f"{prefix}{key}/", levels)
        if isinstance(inner, Mapping)
        else _for_each_step(prefix + key, inner, levels)
        for key, inner in features.items()
    }
    if not isinstance(features, AlignedGroup):
        return stepped
    group = features.holding(stepped)
    group.axes += 1
    return group


def _for_each_step(name: str, spec: Spec, levels: int) -> Spec:
    one = as_tensor(name, spec, levels)
    if one.optional:
        raise ValueError(f"feature {name!r}: no step can leave it out, so drop its default_value")
    every = as_tensor(name, one._replace(shape=(None, *one.shape), levels=one.levels + 1))
    # The public spec of nested sequences names its keys, but the group's name is not known yet.
    return every.simplest(name) if every.levels == 1 else every
