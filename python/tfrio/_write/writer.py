"""Writing records to one file."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

from tfrio import _core
from tfrio._compression import Options, Span, TFRecordOptions, as_options, compression_of
from tfrio._errors import DataLossError
from tfrio._index import FileSet, Layout, scan_layout
from tfrio._schema import Features
from tfrio._storage import File, FileFingerprint, Path, as_file, lock_to_append
from tfrio._write.backlog import Backlog
from tfrio._write.base import BaseWriter
from tfrio._write.lone_file import LoneFile
from tfrio._write.names import options_for

_ANY_SIZE = 2**63 - 1
# The checksum and the size of no content.
_EMPTY_MEMBER_END = bytes(8)


class TFRecordWriter(BaseWriter):
    """Writes records to one file. Threads may share it.

    The file appears when the writer is closed, flushed or dropped. Until then an earlier file
    stays as it is, and an exception publishes nothing.

    Args:
        path: A path, a URL or a binary file object.
        options: "GZIP", "ZLIB", "" for neither, or `TFRecordOptions`. By default a name that ends
            in `.gz` or `.zz` says which.
        features: A schema that Examples and contexts are checked against, and stored by.
        sequence_features: The same for feature lists.
        append: Add to the file if there is one, in place, keeping its compression.
        atomic: True publishes the file only on a clean `close`, and syncs it to the disk. False
            writes it in place, as TensorFlow does.
        index: Also write an index, with which a compressed file can be read at random too.
        storage_options: Arguments for the file system of a URL.
        threads: How many threads work, the caller's included. By default, as many as help, within
            this process's share of the cores. The file is the same for any number.

    Raises:
        OSError: The file cannot be opened, or another writer is appending to it.
        DataLossError: The file to append to is damaged.
        ValueError: The arguments do not fit each other, or the file to append to.

    Examples:
        >>> with tfrio.TFRecordWriter("train.tfrecord") as writer:
        ...     writer.write_example({"label": 3, "text": "one record"})
        ...     writer.write_batch({"label": np.arange(100)})
        >>> tfrio.count_records("train.tfrecord")
        101
    """

    def __init__(
        self,
        path: Path,
        options: Options = None,
        *,
        features: Features | None = None,
        sequence_features: Features | None = None,
        append: bool = False,
        atomic: bool | None = None,
        index: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> None:
        file = as_file(path, storage_options)
        if file.address is None and (append or atomic or index):
            raise ValueError("append, atomic and index need a path or a URL, not a file object")
        # A file object may compress what it is given, whatever its name.
        settings = options_for(file.basename if file.address else "", options)
        lock = contextlib.ExitStack()
        try:
            if append:
                atomic = bool(atomic)
                lock.enter_context(lock_to_append(file, may_create=not atomic))
            existing = None
            if append and file.exists() and file.is_seekable() and file.size():
                settings = _settings_to_append(file, as_options(options))
                existing = _sound_layout(file, settings, index)
                # TensorFlow stops at a stream that holds no records, so that is replaced.
                append = existing is not None
            sink = LoneFile(
                file,
                settings,
                Backlog(threads, settings),
                atomic=atomic,
                index=index,
                append=append,
                existing=existing,
                lock=lock,
            )
            super().__init__(str(file), sink, features, sequence_features, needs_close=bool(atomic))
            if sink.passes_for_whole:
                self._send_next_record()
        except BaseException:
            if self._is_built:
                self._discard()
            lock.close()
            raise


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
    if settings.compression_type and layout.ends.tail.endswith(_EMPTY_MEMBER_END):
        raise ValueError(
            f"cannot append to {file}: it ends with an empty GZIP member, as BGZF does, and "
            "TensorFlow silently stops reading there; first copy the file with tfrio.repair"
        )
    return layout
