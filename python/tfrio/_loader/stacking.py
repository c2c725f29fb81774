"""Joining examples into a batch, in which what the schema reads as `Ragged` stays so."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfrio._arrays import Ragged, map_leaves, splits_of, stack, stack_leaves
from tfrio._loader.recipe import Recipe, RecordSchema

# The keys of the dicts that lead to a leaf.
_Path: TypeAlias = tuple[Any, ...]


class Stacker:
    """Collects the examples of one batch after another."""

    def __init__(self, recipe: Recipe) -> None:
        self._ragged = _ragged_paths(recipe)
        self._examples: list[Any] = []
        # What a batch that has lost all its records looks like, as far as that is known.
        self.model: Any = {}
        self._has_model = False

    def add(self, example: Any) -> None:
        self._examples.append(example)
        self.model, self._has_model = example, True

    def drop(self, example: Any) -> None:
        """Until there is a result, a dropped example is the best guess at one."""
        if not self._has_model:
            self.model = example

    def take(self) -> Any:
        examples, self._examples = self._examples, []
        if examples:
            return _stack(examples, self._ragged)
        return map_leaves(_no_rows, _stack([self.model], self._ragged))


def _no_rows(leaf: Any) -> Any:
    return leaf[:0] if hasattr(leaf, "__getitem__") else []


def _ragged_paths(recipe: Recipe) -> dict[_Path, Any]:
    """Return the row splits' dtype for each key that some source reads as a `Ragged`."""
    schemas = {kind.compiled() for kind in recipe.kinds if isinstance(kind, RecordSchema)}
    return {
        path: leaf.row_splits.dtype
        for schema in filter(None, schemas)
        for path, leaf in _leaves(schema.parse([]))
        if isinstance(leaf, Ragged)
    }


def _stack(examples: Sequence[Any], ragged: Mapping[_Path, Any]) -> Any:
    if not ragged:
        return stack(examples)
    paths = (path for path, _ in _leaves(examples[0]))

    def join(*leaves: Any) -> Any:
        # The transform may have put the key further down.
        path = next(paths)
        own = (ragged[path[start:]] for start in range(len(path)) if path[start:] in ragged)
        dtype = next(own, None)
        return stack_leaves(leaves) if dtype is None else _as_ragged(leaves, dtype)

    return map_leaves(join, *examples)


def _leaves(nest: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    """Yield the leaves in the order of `map_leaves`."""
    if isinstance(nest, Mapping):
        for key, value in nest.items():
            yield from _leaves(value, (*path, key))
    elif type(nest) is tuple or hasattr(nest, "_make"):
        for value in nest:
            yield from _leaves(value, path)
    else:
        yield path, nest


def _as_ragged(leaves: Sequence[Any], splits_dtype: Any) -> Any:
    """Make a row of each leaf. Scalars, and rows that are no arrays alike, are stacked as usual."""
    rows = [leaf if type(leaf) is np.ndarray else _as_row(leaf) for leaf in leaves]
    if not all(isinstance(row, np.ndarray) and row.ndim for row in rows):
        return stack_leaves(leaves)
    # An empty list has no dtype or inner shape of its own.
    filled = [row for row in rows if len(row)] or rows[:1]
    if len({row.shape[1:] for row in filled}) > 1:
        return list(leaves)
    splits = splits_of(np.array(list(map(len, rows))))
    return Ragged(np.concatenate(filled), [splits.astype(splits_dtype)])


def _as_row(leaf: Any) -> Any:
    stacked = stack_leaves([leaf])
    return stacked if isinstance(stacked, Ragged | list) else np.asarray(stacked[0])
