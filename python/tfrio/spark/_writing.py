"""Writing a file for each task, which becomes visible only when the whole job has succeeded."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage

from tfrio._files.files import INDEX_SUFFIX, NamedFile
from tfrio._files.paths import as_file, resolve, shard_suffix
from tfrio._files.remote import RemoteFile
from tfrio._write.writer import TFRecordWriter
from tfrio.arrow._writing import forms_of, write_batches
from tfrio.spark._options import Options, anchored

_EXTENSIONS = {"": ".tfrecord", "GZIP": ".tfrecord.gz", "ZLIB": ".tfrecord.zz"}


@dataclass
class Part(WriterCommitMessage):
    file: NamedFile
    records: int


class Writer(DataSourceArrowWriter):
    """Each attempt at a task writes a file of its own in a hidden folder.

    Spark reports one attempt a task to `commit`, so those that failed or ran twice stay behind.
    """

    def __init__(self, options: Options, schema: pa.Schema, overwrite: bool) -> None:
        self._forms = forms_of(schema)
        self._compression = options.compression or ""
        self._overwrite = overwrite
        self._storage_options = options.storage_options
        self._folder = anchored(as_file(options.paths[0], options.storage_options))
        if self._folder.exists():
            raise NotADirectoryError(f"{self._folder.name} is a file, and Spark writes a folder")
        # It is in the files' names, so that jobs which append do not meet.
        self._job = os.urandom(6).hex()
        self._staging = self._folder.child(f".tfrio-{self._job}")
        # Only the driver makes it, so a task that outlives the job cannot bring it back.
        self._staging.make_folder()

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Part:
        file = self._staging.child(f".attempt-{os.urandom(8).hex()}")
        with TFRecordWriter(file, self._compression, atomic=True) as writer:
            return Part(file, write_batches(writer, iterator, self._forms))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        parts = [part for part in messages if isinstance(part, Part) and part.records]
        # With no rows there is still one file, so that the folder reads as empty, not as missing.
        parts = parts or [self.write(iter(()))]
        earlier = self._earlier_files() if self._overwrite else []
        self._publish(parts)
        # The earlier data goes last, so a failure at any point loses none.
        for file in earlier:
            _remove(file)
            _remove(file.sibling(INDEX_SUFFIX))
        self._remove_staging()

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self._remove_staging()

    def _publish(self, parts: list[Part]) -> None:
        with contextlib.ExitStack() as undo:
            for number, part in enumerate(parts):
                suffix = shard_suffix(number, len(parts)) + _EXTENSIONS[self._compression]
                file = self._folder.child(f"part-{self._job}{suffix}")
                undo.callback(_remove, file)
                part.file.move_to(file)
            undo.pop_all()

    def _earlier_files(self) -> list[NamedFile]:
        """Return what a reader of the folder would read."""
        try:
            files = resolve(self._folder.name, self._storage_options)
        except FileNotFoundError:
            return []
        return [file for file in files if isinstance(file, NamedFile)]

    def _remove_staging(self) -> None:
        folder = self._staging
        if folder.is_local:
            # Spark does not wait for tasks that it cancels. A new name is out of their reach, where
            # the file system can rename a folder.
            with contextlib.suppress(OSError):
                folder.move_to(renamed := folder.temporary())
                folder = renamed
        with contextlib.suppress(FileNotFoundError):
            folder.remove_folder()


def _remove(file: NamedFile) -> None:
    with contextlib.suppress(FileNotFoundError):
        if isinstance(file, RemoteFile):
            fs, path = file.locate()
            fs.rm_file(path)
        else:
            os.remove(file.name)
