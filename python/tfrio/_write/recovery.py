"""Saving the sound records of damaged files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE
from tfrio._compression import Options, as_options, compression_of
from tfrio._errors import Damage
from tfrio._index import FileSet, Report, check_files
from tfrio._storage import Path, Paths, as_file, same_file
from tfrio._write.backlog import Backlog
from tfrio._write.base import BaseWriter
from tfrio._write.lone_file import LoneFile
from tfrio._write.names import options_for


def repair(
    source: Paths,
    destination: Path,
    options: Options = None,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> Report:
    """Copy the sound records of some files to a new one, which appears whole or not at all.

    Args:
        source: The files to read, as `paths` of `read_records`. They are never changed.
        destination: The path, URL or binary file object to write. It gets the source's mode.
        options: How to compress the copy, as for `TFRecordWriter`. By default it is compressed as
            its name says, or else as the first source is; "" makes it plain.
        compression_type: How `source` is compressed, if that is not to be detected.
        storage_options: What fsspec needs to open a URL.
        max_record_size: A larger record is taken for damage.

    Returns:
        The number of records copied, and the damage that was left out.

    Raises:
        ValueError: `destination` is one of the sources.
    """
    missing: list[Damage] = []
    fileset = FileSet.of(
        source,
        compression_type,
        storage_options,
        max_record_size=max_record_size,
        on_missing=missing.append,
    )
    records, damage = copy_sound(fileset, destination, options)
    return Report(records, missing + damage)


def copy_sound(fileset: FileSet, destination: Path, options: Options = None) -> Report:
    """Do the work of `repair`."""
    first, target = fileset.files[0], as_file(destination, fileset.storage_options)
    if any(same_file(file, target) for file in fileset.files):
        raise ValueError(f"repair never changes its source; give another name than {target}")
    settings = options_for(target.basename if target.address else "", options)
    if options is None and not settings.compression_type and first.is_seekable():
        settings = as_options(compression_of(first, fileset.compression))

    def copy(recovering: FileSet) -> int:
        sink = LoneFile(target, settings, Backlog(None, settings), atomic=True, like=fileset.files)
        with BaseWriter(str(target), sink, needs_close=True) as writer:
            for record in recovering.records():
                writer.write(record)
        return writer.records_written

    return check_files(fileset, copy)
