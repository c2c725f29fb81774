"""`tf.data`: pipelines that start from files."""

from collections.abc import Callable
from typing import Any

from tfrio.compat._coverage import Namespace, module_getattr
from tfrio.compat._dataset import AUTOTUNE, Dataset
from tfrio.compat._graph import Settings as Options
from tfrio.compat._iterators import GraphIterator
from tfrio.compat._readers import TextLineDataset, TFRecordDataset
from tfrio.compat._records import DatasetWriter

__all__ = [
    "AUTOTUNE", "Dataset", "Options", "TFRecordDataset", "TextLineDataset", "experimental",
    "make_initializable_iterator", "make_one_shot_iterator",
]  # fmt: skip
__getattr__ = module_getattr("tf.data")


def make_one_shot_iterator(dataset: Dataset, shared_name: str | None = None) -> GraphIterator:
    """Return `dataset.make_one_shot_iterator(shared_name)`."""
    return dataset.make_one_shot_iterator(shared_name)


make_initializable_iterator = make_one_shot_iterator


def _ignore_errors(log_warning: bool = False) -> Callable[[Dataset], Dataset]:
    """For `apply`: `ignore_errors(log_warning)`."""
    return lambda dataset: dataset.ignore_errors(log_warning)


def _map_and_batch(
    map_func: Callable[..., Any],
    batch_size: int,
    num_parallel_batches: int | None = None,
    drop_remainder: bool = False,
    num_parallel_calls: int | None = None,
) -> Callable[[Dataset], Dataset]:
    """For `apply`: `map(map_func).batch(batch_size, drop_remainder)`.

    `num_parallel_batches` and `num_parallel_calls` are unused.
    """
    return lambda dataset: dataset.map(map_func).batch(batch_size, drop_remainder)


def _shuffle_and_repeat(
    buffer_size: int, count: int | None = None, seed: int | None = None
) -> Callable[[Dataset], Dataset]:
    """For `apply`: `shuffle(buffer_size, seed).repeat(count)`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def _parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: int,
    block_length: int = 1,
    sloppy: bool = False,
    buffer_output_elements: int | None = None,
    prefetch_input_elements: int | None = None,
) -> Callable[[Dataset], Dataset]:
    """For `apply`: `interleave(map_func, cycle_length, block_length)`.

    `sloppy`, `buffer_output_elements` and `prefetch_input_elements` are unused.
    """
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


experimental = Namespace(
    _owner="tf.data.experimental",
    AUTOTUNE=AUTOTUNE,
    TFRecordWriter=DatasetWriter,
    ignore_errors=_ignore_errors,
    map_and_batch=_map_and_batch,
    parallel_interleave=_parallel_interleave,
    shuffle_and_repeat=_shuffle_and_repeat,
)
