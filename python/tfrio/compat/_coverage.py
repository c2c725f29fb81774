"""The answer to a name of TensorFlow's that this package does not have."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

_REPLACEMENTS = {
    "image decode_image decode_jpeg decode_png": "tfrio.ImageFeature, or Pillow inside `map`",
    "placeholder placeholder_with_default": "the value itself, and a dataset for each value",
    "set_random_seed": "the `seed` of each shuffle",
    "Iterator": "make_initializable_iterator() on each dataset",
    "TextLineReader CsvDataset make_csv_dataset": "tf.data.TextLineDataset and tf.decode_csv",
    "FIFOQueue RandomShuffleQueue batch_join shuffle_batch_join": "tf.train.shuffle_batch",
    "slice_input_producer from_tensors": "tf.data.Dataset.from_tensor_slices",
    "MonitoredSession MonitoredTrainingSession Supervisor": "tf.Session",
    "batch_and_drop_remainder": "batch(size, drop_remainder=True)",
    "element_spec output_shapes output_types": "the shapes and dtypes of next(iter(dataset))",
    "strings string_split string_to_number": "Python on `tensor.numpy()` inside `map`",
    "math random pad range where zeros ones reduce_mean reduce_sum": "NumPy inside `map`",
    "Variable get_variable estimator keras layers nn gradients": "a framework, with tfrio.Loader",
}


def not_covered(owner: str, name: str) -> AttributeError:
    found = [text for names, text in _REPLACEMENTS.items() if name in names.split()]
    advice = f"use {found[0]}" if found else "docs/migrating.md lists the names"
    return AttributeError(f"tfrio.compat has no {owner}.{name}. It covers input only: {advice}")


def module_getattr(owner: str) -> Callable[[str], NoReturn]:
    """Return the `__getattr__` of the module that stands for `owner`."""

    def refuse(name: str) -> NoReturn:
        raise not_covered(owner, name)

    return refuse


class Namespace(SimpleNamespace):
    """Stands for the module `owner`, where that is too small for a file."""

    def __init__(self, owner: str, **names: object) -> None:
        super().__init__(**names, _owner=owner)

    def __getattr__(self, name: str) -> Any:
        raise not_covered(vars(self).get("_owner", "tf"), name)
