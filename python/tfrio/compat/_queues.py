"""The queues of TensorFlow 1, as streams that the session draws from. They need no threads."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tfrio._arguments import positive_int
from tfrio._index import FileSet
from tfrio.compat import gfile
from tfrio.compat._coverage import Partial
from tfrio.compat._dataset import Dataset, flat_paths
from tfrio.compat._deferred import Deferred, Session, Stream
from tfrio.compat._graph import add_queue_runner
from tfrio.compat._tensor import Located, Tensor, convert, record_tensor, records_tensor
from tfrio.compat.errors import OutOfRangeError


def match_filenames_once(pattern: Any, name: str | None = None) -> Tensor:
    """Return the sorted names that match `pattern`, or any of a list. `name` is unused."""
    return convert(sorted(gfile.glob(flat_paths(pattern))), "string")


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> Stream:
    """Return a queue of the names in `string_tensor`, `num_epochs` times over or for ever.

    `shuffle` and `seed` order each epoch. `name` names its runner, and `capacity` and
    `shared_name` are unused.
    """
    if not (paths := flat_paths(string_tensor)):
        raise ValueError("string_input_producer needs at least one name")
    add_queue_runner(name or "input_producer")
    names = Dataset(lambda: paths)
    return Stream.of((names.shuffle(len(paths), seed) if shuffle else names).repeat(num_epochs))


class TFRecordReader(Partial, owner="tf.TFRecordReader"):
    """Reads the files of a queue. `options` names their compression, and `name` is unused."""

    def __init__(self, name: str | None = None, options: Any = None) -> None:
        self._options = options or None
        self._streams: dict[Stream, Stream] = {}

    def read(self, queue: Stream, name: str | None = None) -> tuple[Deferred, Deferred]:
        """Return the key "path:offset" and the bytes of `queue`'s next record. `name` is unused."""
        return self._read(
            queue, 1, lambda keys, located: (convert(keys[0]), record_tensor(located[0]))
        )

    def read_up_to(
        self, queue: Stream, num_records: int, name: str | None = None
    ) -> tuple[Deferred, Deferred]:
        """As `read` of `queue`, for vectors of `num_records`, or what is left of a file.

        `name` is unused.
        """
        count = positive_int("num_records", num_records)
        return self._read(
            queue, count, lambda keys, located: (convert(keys), records_tensor(located))
        )

    def _read(
        self, queue: Stream, count: int, as_pair: Callable[[list[str], list[Located]], Any]
    ) -> tuple[Deferred, Deferred]:
        def records(session: Session) -> Iterator[tuple[str, Located] | None]:
            """Yield None at the end of each file."""
            for path in session._runs(queue.next()):
                reader = FileSet.of(path, self._options).records()
                for record in reader:
                    file, number, offset = reader._location
                    yield f"{file}:{offset}", (record, file, number)
                yield None

        stream = self._streams.setdefault(queue, Stream(records))

        def draw(session: Session) -> Any:
            found: list[tuple[str, Located]] = []
            while not found:
                found += itertools.islice(iter(lambda: session._draw(stream), None), count)
            return as_pair([key for key, _ in found], [located for _, located in found])

        pair = Deferred(draw)
        return pair[0], pair[1]


def batch(
    tensors: Any,
    batch_size: int,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Return a list or dict like `tensors`, that holds `batch_size` runs of them.

    With `enqueue_many` a run gives many rows, `dynamic_pad` pads to the largest shape, and
    `allow_smaller_final_batch` keeps the last rows. `name` names the queue's runner, and
    `num_threads`, `capacity`, `shapes` and `shared_name` are unused.
    """
    join = Dataset.padded_batch if dynamic_pad else Dataset.batch
    drop = not allow_smaller_final_batch
    add_queue_runner(name or "batch")
    return _queue(tensors, enqueue_many, lambda rows: join(rows, batch_size, drop_remainder=drop))


def shuffle_batch(
    tensors: Any,
    batch_size: int,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """As `batch`, with rows drawn by `seed` from a buffer of `min_after_dequeue + batch_size`."""
    size, drop = min_after_dequeue + batch_size, not allow_smaller_final_batch
    add_queue_runner(name or "shuffle_batch")
    return _queue(
        tensors, enqueue_many, lambda rows: rows.shuffle(size, seed).batch(batch_size, drop)
    )


def _queue(tensors: Any, enqueue_many: bool, batched: Callable[[Dataset], Dataset]) -> Any:
    parts = dict(tensors) if isinstance(tensors, Mapping) else dict(enumerate(tensors))

    def batches(session: Session) -> Dataset:
        runs = Dataset(lambda: session._runs(parts)).map(lambda row: row)  # Makes all tensors.
        return batched(runs.unbatch() if enqueue_many else runs)

    results = Stream(batches).next().split(dict.fromkeys(parts))
    if isinstance(tensors, Mapping):
        return results
    return list(results.values()) if len(results) > 1 else results[0]


class Coordinator(Partial, owner="tf.train.Coordinator"):
    """Holds a request to stop, and the error that came with it."""

    def __init__(self) -> None:
        self._is_stopped = False
        self._error: BaseException | None = None

    def should_stop(self) -> bool:
        return self._is_stopped

    def request_stop(self, ex: Any = None) -> None:
        """Stop. `join` raises the first request's error `ex`, unless it is the end of the input."""
        error = ex[1] if isinstance(ex, tuple) else ex
        if not self._is_stopped and not isinstance(error, OutOfRangeError):
            self._error = error
        self._is_stopped = True

    def join(self, threads: Any = None, stop_grace_period_secs: float = 120) -> None:
        """Wait for the caller's own `threads`: after a stop, `stop_grace_period_secs` for each."""
        for thread in threads or ():
            while thread.is_alive() and not self._is_stopped:
                thread.join(0.1)
            thread.join(stop_grace_period_secs)
        if self._error:
            raise self._error


def start_queue_runners(
    sess: Any = None,
    coord: Any = None,
    daemon: bool = True,
    start: bool = True,
    collection: Any = None,
) -> list[Any]:
    """Return no threads, whatever `sess`, `coord`, `daemon`, `start` and `collection` are."""
    return []
