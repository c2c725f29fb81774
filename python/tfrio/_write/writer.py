"""Writing records to one file, and what every writer shares."""

from __future__ import annotations

import dataclasses
import threading
import warnings
import weakref
from collections.abc import Mapping
from typing import Any

from tfrio import _core
from tfrio._compression import Options, Span, TFRecordOptions, as_options, compression_of
from tfrio._errors import DataLossError
from tfrio._index import FileSet, Layout, scan_layout
from tfrio._pool import is_worker
from tfrio._schema import Features, Rounding, Storage
from tfrio._storage import File, FileFingerprint, ObjectFile, Path, as_file
from tfrio._write.backlog import Backlog
from tfrio._write.sink import FileSink, Sink

_ANY_SIZE = 2**63 - 1
# The checksum and the size of no content.
_EMPTY_MEMBER_END = bytes(8)


class BaseWriter(_core.Writer):
    """The methods and the life cycle of a writer. `write`, `flush` and `close` are the core's.

    A sink must not refer back to its writer, or dropping the writer would not close it.
    """

    _is_built = False

    def __init__(
        self, name: str, sink: Sink, features: Features | None, *, needs_close: bool
    ) -> None:
        self._name, self._needs_close = name, needs_close
        self._storage = None if features is None else Storage(features)
        self._rounding = Rounding()
        steps = sink.write, sink.flush, sink.commit, sink.abort
        super().__init__(*steps, sink.is_atomic, threading.main_thread().ident or 0)
        try:
            sink.start()
            # Finalizers run at exit in reverse order, so this precedes that of a remote session.
            weakref.finalize(self, _abandon_if_alive, weakref.ref(self))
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
        context = _or_empty(context)
        stored = context if self._storage is None else self._storage.example(context)
        self._write_example(stored, _or_empty(feature_lists))

    def write_batch(self, columns: Mapping[str, Any]) -> None:
        """Write an Example for each row. It raises as `write_example` does.

        Args:
            columns: For each key, an array whose first axis is the record, a list with a value for
                each record, or a `Ragged`. They may be changed once the call returns.
        """
        self._write_batch(self._stored_batch(columns))

    def write_sequence_batch(
        self, context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | None
    ) -> None:
        """Write a SequenceExample for each row. It raises as `write_example` does.

        Args:
            context: The columns of whole records, as for `write_batch`.
            feature_lists: Columns whose second axis is the step.
        """
        self._rounding.check_columns(feature_lists := _or_empty(feature_lists))
        self._write_batch(self._stored_batch(_or_empty(context)), feature_lists)

    def _stored_batch(self, columns: Mapping[str, Any]) -> Mapping[str, Any]:
        if self._storage is not None:
            return self._storage.batch(columns)
        self._rounding.check_columns(columns)
        return columns

    def __del__(self) -> None:
        if not self._is_built:
            return
        if not self._needs_close and is_worker():
            # The garbage collector may have broken into the very job that `close` waits for.
            threading.Thread(target=self.close, daemon=False).start()
        elif not self._needs_close:
            self.close()
        elif self._discard():
            message = f"the writer of {self._name} was never closed, so its records were discarded"
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def __reduce__(self) -> Any:
        raise TypeError("a writer cannot be pickled; give each process a file of its own")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}: {self.records_written} records>"


class TFRecordWriter(BaseWriter):
    """Writes records to one file. Threads may share it.

    Args:
        path: A path, a URL or a binary file object.
        options: `None`, "GZIP", "ZLIB" or `TFRecordOptions`.
        features: A schema that Examples and contexts are checked against, and stored by.
        append: Add to the file if there is one, keeping its compression.
        atomic: Make the file appear only on a clean `close`.
        index: Also write an index, with which a compressed file can be read at random too.
        storage_options: Arguments for the file system of a URL.
        threads: How many threads work, the caller's included. By default, as many as help, within
            this process's share of the cores. The file is the same for any number.

    Raises:
        OSError: The file cannot be opened.
        DataLossError: The file to append to is damaged.
        ValueError: The arguments do not fit each other, or the file to append to.
    """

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
        threads: int | None = None,
    ) -> None:
        file, settings = as_file(path, storage_options), as_options(options)
        if isinstance(file, ObjectFile) and (append or atomic or index):
            raise ValueError("append, atomic and index need a path or a URL, not a file object")
        existing = None
        if append and file.exists() and file.is_seekable() and file.size():
            settings = _settings_to_append(file, settings)
            existing = _sound_layout(file, settings, index)
        if (
            existing
            and settings.compression_type
            and existing.ends.tail.endswith(_EMPTY_MEMBER_END)
        ):
            warnings.warn(
                f"{file} ends with an empty GZIP member, as BGZF does, so TensorFlow will silently "
                "pass over what is appended; first copy the file with tfrio.repair",
                stacklevel=2,
            )
        backlog = Backlog(threads, settings)
        sink = FileSink(file, settings, backlog, index=index, atomic=atomic, existing=existing)
        super().__init__(str(file), sink, features, needs_close=atomic)


def _or_empty(mapping: Mapping[str, Any] | None) -> Mapping[str, Any]:
    return {} if mapping is None else mapping


def _abandon_if_alive(reference: weakref.ref[BaseWriter]) -> None:
    if (writer := reference()) is not None:
        writer.__del__()


def _settings_to_append(file: File, settings: TFRecordOptions) -> TFRecordOptions:
    found, wanted = compression_of(file), settings.compression_type
    if wanted is not None and wanted != found:
        raise ValueError(
            f"cannot append {wanted or 'plain'!s} records to {file}, which is {found or 'plain'}"
        )
    if found == "ZLIB":
        raise ValueError(
            f"cannot append to {file}: TensorFlow would silently pass over a second ZLIB "
            "stream; use GZIP or another file"
        )
    return dataclasses.replace(settings, compression_type=found)


def _sound_layout(file: File, settings: TFRecordOptions, index: bool) -> Layout | None:
    """Check a file's headers and last record, and return its layout if it has any records."""
    fileset = FileSet((file,), max_record_size=_ANY_SIZE)
    try:
        if index:
            layout = scan_layout(fileset)
        else:  # Finding a compressed file's blocks would take much longer.
            layout = Layout(
                FileFingerprint.of(file), _core.scan_offsets(fileset.segments(), fileset.options())
            )
        if (last := len(layout.offsets) - 2) < 0:
            return None
        if settings.compression_type:
            tail = (segment._replace(skip=last) for segment in fileset.segments())
        else:
            tail = fileset.segments(span=Span(int(layout.offsets[last]), last, 1))
        _core.count_records(tail, fileset.options())
    except DataLossError as error:
        raise DataLossError(
            f"cannot append to {error}; tfrio.repair or `tfrio repair` saves its sound records",
            path=error.path,
            record=error.record,
            offset=error.offset,
        ) from None
    return layout
