"""The methods and the life cycle that all writers share."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Mapping
from typing import Any

from tfrio import _core
from tfrio._pool import is_worker
from tfrio._schema import Features, Storage
from tfrio._write.exiting import drop_at_exit, last_uncaught, note_failure_of_child
from tfrio._write.record_file import Sink


class BaseWriter(_core.Writer):
    """`write`, `flush` and `close` are the core's. Unless it `needs_close`, dropping it closes it.

    A sink must not refer back to its writer, or dropping the writer would not close it.
    """

    _is_built = False

    def __init__(
        self,
        name: str,
        sink: Sink,
        features: Features | None = None,
        sequence_features: Features | None = None,
        *,
        needs_close: bool = False,
    ) -> None:
        self._name, self._needs_close, self._is_atomic = name, needs_close, sink.is_atomic
        self._storage = None
        if features is not None or sequence_features is not None:
            self._storage = Storage(features, sequence_features, sink.backlog.most_threads)
        self._error_before = last_uncaught()
        steps = sink.write, sink.flush, sink.commit, sink.abort
        encoding = sink.backlog.encoders, sink.backlog.encoding_threads
        super().__init__(*steps, sink.is_atomic, *encoding, threading.main_thread().ident or 0)
        try:
            sink.start()
            drop_at_exit(self)
            self._is_built = True
        except BaseException:
            self._discard()
            raise

    def write_example(self, values: Mapping[str, Any]) -> None:
        """Write one Example.

        Args:
            values: A scalar, a list or an array for each key. `None` leaves the key out.

        Raises:
            TypeError, ValueError: A value cannot be stored, or does not fit the schema. The call
                has written nothing, and the writer stays usable.
            OSError: The output failed, during this call or since the last.
        """
        self._write_example(values if self._storage is None else self._storage.example(values))

    def write_sequence_example(
        self, context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | None
    ) -> None:
        """Write one SequenceExample. It raises as `write_example` does.

        Args:
            context: The values of the whole record, as for `write_example`.
            feature_lists: For each key, a value for each step.
        """
        maps = _or_empty(context), _or_empty(feature_lists)
        self._write_example(*(self._storage.sequence_example(*maps) if self._storage else maps))

    def write_batch(self, columns: Mapping[str, Any]) -> None:
        """Write an Example for each row. It raises as `write_example` does.

        Args:
            columns: For each key, an array whose first axis is the record, a list with a value for
                each record, or a `Ragged`. They may be changed once the call returns.
        """
        self._write_batch(columns if self._storage is None else self._storage.batch(columns))

    def write_sequence_batch(
        self, context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | None
    ) -> None:
        """Write a SequenceExample for each row. It raises as `write_example` does.

        Args:
            context: The columns of whole records, as for `write_batch`.
            feature_lists: Columns whose second axis is the step.
        """
        maps = _or_empty(context), _or_empty(feature_lists)
        self._write_batch(*(self._storage.sequence_batch(*maps) if self._storage else maps))

    def _drop(self, error: BaseException | None = None) -> None:
        """End a writer that was never closed, as a `with` block around the program would."""
        note_failure_of_child()
        if error is None and last_uncaught() is not self._error_before:
            error = last_uncaught()
        if not self._needs_close and (error is None or not self._is_atomic):
            self.__exit__(None, error, None)
        elif self._discard():
            message = f"the writer of {self._name} was never closed, so its records were discarded"
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def __del__(self) -> None:
        # Late in Python's exit this module's names are gone, but by then every writer is closed.
        if not self._is_built or not self._is_open:
            return
        if is_worker():
            # The garbage collector may have broken into the very job that `close` waits for.
            threading.Thread(target=self._drop, daemon=False).start()
        else:
            self._drop()

    def __reduce__(self) -> Any:
        raise TypeError("a writer cannot be pickled; tfrio.write_shards writes on many processes")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}: {self.records_written} records>"


def _or_empty(mapping: Mapping[str, Any] | None) -> Mapping[str, Any]:
    return {} if mapping is None else mapping
