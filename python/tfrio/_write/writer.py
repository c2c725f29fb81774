"""Writing records to one file, and what every writer shares."""

from __future__ import annotations

import dataclasses
import warnings
import weakref
from collections.abc import Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any

from tfrio import _core
from tfrio._arguments import read_options
from tfrio._arrays.columns import Offsets
from tfrio._errors import DataLossError
from tfrio._files.compression import Options, TFRecordOptions, as_options
from tfrio._files.files import File, ObjectFile
from tfrio._files.paths import Path, as_file
from tfrio._files.segments import compression_of, open_segments
from tfrio._write.sink import FileSink, Sink, check_index

if TYPE_CHECKING:
    from typing_extensions import Self

    from tfrio._schema.compiler import Features
    from tfrio._schema.storage import Storage

_ANY_SIZE = 2**63 - 1


class BaseWriter(_core.Writer):
    """The methods and the life cycle of a writer. `write` is the core's own, for speed."""

    # None until the writer is built. A sink must not refer back to its writer, or dropping the
    # writer would not close it.
    _sink: Sink | None = None

    def __init__(
        self, name: str, sink: Sink, storage: Storage | None, *, needs_close: bool, atomic: bool
    ) -> None:
        super().__init__(sink.write)
        self._name, self._sink, self._storage = name, sink, storage
        self._needs_close, self._atomic = needs_close, atomic
        # Finalizers run at exit in reverse order, so this one precedes that of a remote session.
        weakref.finalize(self, _abandon_if_alive, weakref.ref(self))

    def write_example(self, values: Mapping[str, Any]) -> None:
        """Write one Example, from a scalar, a list or an array for each key."""
        self._write_example(values if self._storage is None else self._storage.example(values))

    def write_sequence_example(
        self, context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | None
    ) -> None:
        """Write one SequenceExample. A feature list has a value for each step."""
        context = _or_empty(context)
        stored = context if self._storage is None else self._storage.example(context)
        self._write_example(stored, _or_empty(feature_lists))

    def write_batch(self, columns: Mapping[str, Any]) -> None:
        """Write an Example for each row of `columns`.

        A column is an array whose first axis is the record, a list of values, or a `Ragged`.
        """
        self._write_batch(columns if self._storage is None else self._storage.batch(columns))

    def write_sequence_batch(
        self, context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | None
    ) -> None:
        """Write a SequenceExample for each row. A feature list's second axis is the step."""
        context = _or_empty(context)
        stored = context if self._storage is None else self._storage.batch(context)
        self._write_batch(stored, _or_empty(feature_lists))

    def flush(self) -> None:
        """Hand the records so far to the system. Those of an atomic writer stay hidden."""
        assert self._sink is not None
        self._flush(self._sink.flush)

    def close(self) -> None:
        """Finish the output, or raise if any of it was lost. A second call does nothing."""
        assert self._sink is not None
        self._close(self._sink.commit, self._sink.abort)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        assert self._sink is not None
        if error is not None and self._atomic:
            self._close(None, self._sink.abort)
            return
        try:
            self.close()
        except OSError as failure:
            # The bare news that an earlier write failed must not take the place of that error.
            if error is None or failure.errno is not None:
                raise

    def __del__(self) -> None:
        if self._sink is None:
            return
        if self._needs_close:
            self._close(None, self._discard)
        else:
            self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a writer cannot be pickled; give each process a file of its own")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}: {self.records_written} records>"

    def _discard(self) -> None:
        assert self._sink is not None
        self._sink.abort()
        message = f"the writer of {self._name} was never closed, so its records were discarded"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


class TFRecordWriter(BaseWriter):
    """Writes records to a path, a URL or a binary file object. Threads may share it.

    `options` is `None`, "GZIP", "ZLIB" or `TFRecordOptions`. With `features`, Examples and contexts
    are checked against that schema and stored as it says. `append` adds to a file whose end is
    sound, `atomic` makes the file appear only on a clean `close`, and `index` also writes
    `<path>.index`. A call that fails on its input writes nothing, and the writer stays usable.
    """

    __module__ = "tfrio"

    def __init__(
        self,
        path: Path,
        options: Options = None,
        *,
        features: Features | None = None,
        append: bool = False,
        atomic: bool = False,
        index: bool = False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        # Everything is checked before the file is opened, which would empty it.
        file, settings = as_file(path, storage_options), as_options(options)
        storage = storage_for(features)
        if isinstance(file, ObjectFile) and (append or atomic or index):
            raise ValueError("append, atomic and index need a path or a URL, not a file object")
        existing = None
        if append and file.exists() and file.is_seekable() and file.size():
            settings = _settings_to_append(file, settings)
            existing = _sound_offsets(file)
        check_index(settings, index)
        sink = FileSink(file, settings, atomic=atomic, index=index, existing=existing)
        super().__init__(file.name, sink, storage, needs_close=atomic, atomic=sink.is_atomic)


def storage_for(features: Features | None) -> Storage | None:
    if features is None:
        return None
    from tfrio._schema.storage import Storage

    return Storage(features)


def _or_empty(mapping: Mapping[str, Any] | None) -> Mapping[str, Any]:
    return {} if mapping is None else mapping


def _abandon_if_alive(reference: weakref.ref[BaseWriter]) -> None:
    if (writer := reference()) is not None:
        writer.__del__()


def _settings_to_append(file: File, settings: TFRecordOptions) -> TFRecordOptions:
    found, wanted = compression_of(file), settings.compression_type
    if wanted is not None and wanted != found:
        raise ValueError(
            f"cannot append {wanted or 'plain'!s} records to {file.name}, "
            f"which is {found or 'plain'}"
        )
    if found == "ZLIB":
        raise ValueError(
            f"cannot append to {file.name}: TensorFlow would silently pass over a second ZLIB "
            "stream; use GZIP or another file"
        )
    return dataclasses.replace(settings, compression_type=found)


def _sound_offsets(file: File) -> Offsets | None:
    """Check a file's headers and last record, and return its records' offsets if it has any."""
    options = read_options(max_record_size=_ANY_SIZE)
    try:
        offsets = _core.scan_offsets(open_segments([file]), options)
        if (last := len(offsets) - 2) < 0:
            return None
        tail = (
            segment._replace(start=int(offsets[last]), first_record=last)
            if isinstance(segment.source, int)
            else segment._replace(skip=last)
            for segment in open_segments([file])
        )
        _core.count_records(tail, options)
    except DataLossError as error:
        raise DataLossError(
            f"cannot append to {error}; tfrio.repair or `tfrio repair` saves its sound records",
            path=error.path,
            record=error.record,
            offset=error.offset,
        ) from None
    return offsets
