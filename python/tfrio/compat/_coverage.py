"""The answer to a name of TensorFlow's that this package does not have."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

_REPLACEMENTS = {
    "decode_gif decode_bmp decode_webp": "tf.io.decode_image",
    "decode_and_crop_jpeg central_crop random_crop crop_to_bounding_box": "tfrio.image.decode",
    "numpy_function": "tf.py_func",
    "placeholder_with_default": "tf.placeholder, and a value in every feed_dict",
    "identity": "the value itself",
    "equal not_equal greater less add subtract multiply divide": "Python's operators inside `map`",
    "as_default": "`with tf.Session():` or tf.InteractiveSession",
    "graph get_default_graph": "tf.Graph(), or nothing: deferred values belong to no graph",
    "stop_on_exception": "`except Exception as error: coordinator.request_stop(error)`",
    "queue_runner": "tf.train.start_queue_runners",
    "unbatch": "dataset.unbatch()",
    "concatenate": "tf.data.Dataset.from_generator with itertools.chain",
    "log_every_n log_first_n log_if vlog": "the same name in absl.logging",
    "set_random_seed": "the `seed` of each shuffle",
    "Iterator": "make_initializable_iterator() on each dataset",
    "TextLineReader CsvDataset make_csv_dataset": "tf.data.TextLineDataset and tf.decode_csv",
    "FIFOQueue RandomShuffleQueue batch_join shuffle_batch_join": "tf.train.shuffle_batch",
    "slice_input_producer from_tensors": "tf.data.Dataset.from_tensor_slices",
    "MonitoredSession MonitoredTrainingSession Supervisor": "tf.Session",
    "batch_and_drop_remainder": "batch(size, drop_remainder=True)",
    "element_spec output_shapes output_types": "the shapes and dtypes of next(iter(dataset))",
    "range": "np.arange, which tf.data.Dataset.from_tensor_slices takes too",
    "strings string_split string_to_number": "Python on `tensor.numpy()` inside `map`",
    "math random pad where zeros ones reduce_mean reduce_sum": "NumPy inside `map`",
    "Variable get_variable estimator keras layers nn gradients": "a framework, with tfrio.Loader",
}


def _not_covered(owner: str, name: str) -> AttributeError:
    found = [text for names, text in _REPLACEMENTS.items() if name in names.split()]
    advice = f"use {found[0]}" if found else "docs/migrating.md lists the names"
    return AttributeError(f"tfrio.compat has no {owner}.{name}. It covers input only: {advice}")


def module_getattr(owner: str) -> Callable[[str], NoReturn]:
    """Return the `__getattr__` of the module that stands for `owner`."""

    def refuse(name: str) -> NoReturn:
        raise _not_covered(owner, name)

    return refuse


class _PartialType(type):
    if not TYPE_CHECKING:

        def __getattr__(cls, name: str) -> Any:
            raise _not_covered(cls._owner, name)


class Partial(metaclass=_PartialType):
    """The base of a class that has some of the names of TensorFlow's class `owner`."""

    _owner = "tf"

    def __init_subclass__(cls, owner: str | None = None) -> None:
        cls._owner = owner or cls._owner

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise _not_covered(self._owner, name)


class Namespace(Partial, SimpleNamespace):
    """Stands for the module `_owner`, where that is too small for a file."""
