"""Finding all the damage in files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE
from tfrio._compression import Options, compression_of
from tfrio._errors import Damage
from tfrio._index import sidecar
from tfrio._index.fileset import FileSet
from tfrio._index.layout import Layout
from tfrio._storage import INDEX_SUFFIX, File, FileFingerprint, Paths, resolve

# Two numbers of up to 20 digits, with room for what ends the line before.
_INDEX_TAIL_SIZE = 64


class Report(NamedTuple):
    """What `verify` or `repair` found.

    Attributes:
        records: How many records are sound.
        damage: Each stretch of bytes that is not.
    """

    records: int
    damage: list[Damage]


def verify(
    paths: Paths,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> Report:
    """Check every checksum, that no shard of a set is missing, and that no index shows a cut.

    `paths`, `compression_type`, `storage_options` and `max_record_size` are as for `read_records`.

    Returns:
        The number of sound records, and the damage. A missing shard is damage of no length.

    Raises:
        OSError: A file cannot be found or read. Damage is never raised.
    """
    missing: list[Damage] = []
    files = resolve(paths, storage_options, on_missing=missing.append)
    records, damage = check_files(
        FileSet.of(files, compression_type, max_record_size=max_record_size)
    )
    return Report(records, missing + damage)


def check_files(fileset: FileSet, read: Callable[[FileSet], int] = FileSet.count) -> Report:
    """Report the damage that `read` meets, and the cuts that only an index can show."""
    damage: list[Damage] = []
    records = read(replace(fileset, on_damage=damage.append))
    damaged, ends = {each.path for each in damage}, {(each.path, each.end) for each in damage}
    for file in filter(lambda file: file.is_seekable(), fileset.files):
        if cut := _cut_by_text_index(file):
            damage += [] if (cut.path, cut.start) in ends else [cut]
        elif str(file) not in damaged and (misfit := _misfit_of_sidecar(file)):
            damage.append(misfit)
    return Report(records, damage)


def _cut_by_text_index(file: File) -> Damage | None:
    index = file.sibling(INDEX_SUFFIX)
    if not index.is_visible() or compression_of(file):
        return None
    index_size, size = index.size(), file.size()
    numbers = index.read_range(max(index_size - _INDEX_TAIL_SIZE, 0), index_size).split()[-2:]
    if not all(map(bytes.isdigit, numbers)) or (end := sum(map(int, numbers))) <= size:
        return None
    reason = "the file ends before its index does: it was cut, or the index is stale"
    return Damage(str(file), size, end, reason)


def _misfit_of_sidecar(file: File) -> Damage | None:
    index = sidecar.beside(file)
    if not index.is_visible() or not compression_of(file):
        return None
    try:
        Layout.unpack(sidecar.read(index), FileFingerprint.of(file))
    except ValueError as reason:
        return Damage(str(file), 0, 0, f"the index {index} does not fit this file: {reason}")
    return None
