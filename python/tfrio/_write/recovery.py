"""Finding the damage in files, and saving what is sound."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, read_options
from tfrio._errors import Damage
from tfrio._files.compression import Options
from tfrio._files.files import INDEX_SUFFIX, File, ObjectFile
from tfrio._files.paths import Path, Paths, as_file, resolve
from tfrio._files.segments import compression_of, open_segments
from tfrio._write.writer import TFRecordWriter

# Two numbers of up to 20 digits, with room for what ends the line before.
_INDEX_TAIL_SIZE = 64


class Report(NamedTuple):
    """How many records are sound, and each stretch of bytes that is not."""

    records: int
    damage: list[Damage]


def verify(
    paths: Paths,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> Report:
    """Check every checksum in `paths`, and that no file ends before its index does."""
    damage: list[Damage] = []
    options = read_options(max_record_size=max_record_size, on_damage=damage.append)
    files = resolve(paths, storage_options)
    records = _core.count_records(open_segments(files, compression_type), options)
    return Report(records, damage + list(_missing_tails(files, damage)))


def repair(
    source: Paths,
    destination: Path,
    options: Options = None,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> Report:
    """Copy the sound records of `source`, which is never changed, to a new file.

    The copy is compressed as `source` is unless `options` says otherwise; "" makes it plain.
    """
    damage: list[Damage] = []
    reading = read_options(max_record_size=max_record_size, on_damage=damage.append)
    files, target = resolve(source, storage_options), as_file(destination, storage_options)
    if any(_is_same(file, target) for file in files):
        raise ValueError(f"repair never changes its source; give another name than {target.name}")
    if options is None and files[0].is_seekable():
        options = compression_of(files[0], compression_type)
    records = _core.RecordReader(open_segments(files, compression_type), reading)
    with TFRecordWriter(target, options, atomic=not isinstance(target, ObjectFile)) as writer:
        for record in records:
            writer.write(record)
    return Report(writer.records_written, damage + list(_missing_tails(files, damage)))


def _missing_tails(files: Iterable[File], known: Iterable[Damage]) -> Iterator[Damage]:
    """A cut exactly between two records leaves no trace but in the index."""
    reported = {(damage.path, damage.end) for damage in known}
    for file in files:
        end = _indexed_end(file.sibling(INDEX_SUFFIX))
        if not end or not file.is_seekable() or compression_of(file):
            continue
        size = file.size()
        if size < end and (file.name, size) not in reported:
            reason = "the file ends before its index does: it was cut, or the index is stale"
            yield Damage(file.name, size, end, reason)


def _indexed_end(index: File) -> int:
    try:
        size = index.size()
        numbers = index.read_range(max(size - _INDEX_TAIL_SIZE, 0), size).split()[-2:]
    except OSError:  # An index is never required, and some stores refuse to say if one exists.
        return 0
    return sum(map(int, numbers)) if all(number.isdigit() for number in numbers) else 0


def _is_same(first: File, second: File) -> bool:
    identity = _identity(first)
    return identity is not None and identity == _identity(second)


def _identity(file: File) -> object:
    """What two names or objects of one file have in common."""
    if not isinstance(file, ObjectFile) and not file.is_local:
        return file.sibling("").name
    try:
        status = os.stat(file.stream.fileno() if isinstance(file, ObjectFile) else file.name)
    except (OSError, AttributeError):
        return id(file.stream) if isinstance(file, ObjectFile) else None
    return status.st_dev, status.st_ino
