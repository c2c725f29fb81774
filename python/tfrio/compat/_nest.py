"""Dicts and tuples of tensors, which is what the elements of a dataset are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any


def map_leaves(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Call `function` on the corresponding leaves of like structures, and keep the structure."""
    if isinstance(first, Mapping):
        if any(not isinstance(other, Mapping) or other.keys() != first.keys() for other in others):
            raise ValueError(f"expected every element to be a dict with the keys {list(first)}")
        return {
            key: map_leaves(function, value, *(other[key] for other in others))
            for key, value in first.items()
        }
    if type(first) is tuple or hasattr(first, "_make"):
        if any(not isinstance(other, tuple) or len(other) != len(first) for other in others):
            raise ValueError(f"expected every element to be a tuple of {len(first)}")
        parts = [map_leaves(function, *group) for group in zip(first, *others, strict=True)]
        return getattr(first, "_make", tuple)(parts)
    return function(first, *others)


def call(function: Callable[..., Any], element: Any) -> Any:
    """Call a user's function on an element. A plain tuple is spread over its arguments."""
    return function(*element) if type(element) is tuple else function(element)
