"""A file of records that is no shard of a set: when it appears, and what a failure leaves."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence

import numpy as np

from tfrio._arrays import Array
from tfrio._compression import TFRecordOptions
from tfrio._index import Layout, beside
from tfrio._storage import INDEX_SUFFIX, File, absolute, open_output
from tfrio._write.backlog import Backlog
from tfrio._write.exiting import last_uncaught
from tfrio._write.record_file import RecordFile, index_of

_FOOTER_SIZE = 4
_NO_FOOTER: Array = np.empty(0, np.uint8)


class LoneFile(RecordFile):
    """A sink. `atomic` and `like` are as for `open_output`, and `lock` ends when the file does.

    While readers can see the file, its last record lacks its footer, so that a killed job leaves
    nothing that passes for whole. An unfinished compressed stream shows that by itself.
    """

    def __init__(
        self,
        file: File,
        options: TFRecordOptions,
        backlog: Backlog,
        *,
        atomic: bool | None,
        index: bool = False,
        append: bool = False,
        existing: Layout | None = None,
        like: Sequence[File] = (),
        lock: contextlib.ExitStack | None = None,
    ) -> None:
        # The working directory may change before the file is published.
        self._file, self._lock = absolute(file), lock or contextlib.ExitStack()
        data = open_output(file, atomic=atomic, append=append, like=like)
        index_output = None
        if index:
            index_file = index_of(file, options)
            index_output = open_output(index_file, atomic=atomic or None, like=[self._file])
        super().__init__(data, index_output, options, backlog, existing)
        self.is_atomic = data.is_hidden and (bool(atomic) or not file.is_local)
        self._footer = _NO_FOOTER
        self._has_records = False

    @property
    def passes_for_whole(self) -> bool:
        """Whether readers would take it for finished, until it is given a first record."""
        return not self._data.is_hidden and self._data.descriptor() is not None

    def start(self) -> None:
        super().start()
        if not self._data.is_hidden:
            self._remove_indexes()

    def write(self, parts: Sequence[Array]) -> None:
        is_first, self._has_records = not self._has_records, True
        if is_first and self._deflater:
            self._data.write(self._deflater.begin())
        super().write(parts)
        if is_first and self.passes_for_whole:
            self.backlog.wait()

    def flush(self) -> None:
        super().flush()
        self._write_footer()
        if self._data.is_hidden and not self.is_atomic:
            self._remove_indexes()
            self._data.reveal()

    def commit(self, error: BaseException | None) -> None:
        self.finish()
        self._write_footer()
        if error is not None and self._data.is_hidden:
            self._set_aside(error)
            return
        for output in self._outputs:
            output.prepare()
        # In this order, the file is never beside another version's index.
        if self._data.is_hidden:
            self._remove_indexes()
        for output in self._outputs:
            output.commit()
        self.backlog.close()
        self._lock.close()

    def abort(self) -> None:
        super().abort()
        self._lock.close()

    def _append(self, parts: Sequence[Array]) -> None:
        if not self._data.is_hidden:
            *others, last = parts
            parts = [self._footer, *others, last[:-_FOOTER_SIZE]]
            self._footer = last[-_FOOTER_SIZE:].copy()
        super()._append(parts)

    def _write_footer(self) -> None:
        footer, self._footer = self._footer, _NO_FOOTER
        self._data.write(footer.data)

    def _set_aside(self, error: BaseException) -> None:
        if self._has_records and (kept := self._data.set_aside()):
            self._outputs.remove(self._data)
            _add_note(error, f"{self._data.file} was not written; the records so far are in {kept}")
        self.abort()

    def _remove_indexes(self) -> None:
        # An index that is written in place has taken the earlier one's name already.
        own = absolute(self._index.file) if self._index and not self._index.is_hidden else None
        for index in {beside(self._file), self._file.sibling(INDEX_SUFFIX)} - {own}:
            # Readers refuse an index that does not fit, so one that cannot be removed does no harm.
            with contextlib.suppress(OSError):
                if index.exists():
                    index.remove()


def _add_note(error: BaseException, note: str) -> None:
    """Attach `note`, and print it if no traceback is going to."""
    vars(error).setdefault("__notes__", []).append(note)
    is_past = error is last_uncaught()
    if is_past or isinstance(error, SystemExit) or sys.version_info < (3, 11):
        print(note, file=sys.stderr)
