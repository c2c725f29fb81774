"""Finding all the damage in files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, thread_count
from tfrio._compression import Options
from tfrio._errors import Damage, DataLossError
from tfrio._index import sidecar
from tfrio._index.fileset import FileSet
from tfrio._index.indexes import Indexes
from tfrio._storage import INDEX_SUFFIX, File, Paths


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
    """Check every checksum, and that no shard or record is missing where anything can show that.

    Each file is compared with the index beside it, and with the counts of a TFDS folder. A folder
    may hold several splits.

    `paths`, `compression_type`, `storage_options` and `max_record_size` are as for `read_records`.

    Returns:
        The number of sound records, and the damage. A missing shard is damage of no length.

    Raises:
        OSError: A file cannot be found or read. Damage is never raised.

    Examples:
        >>> with tfrio.TFRecordWriter("train.tfrecord") as writer:
        ...     writer.write(b"hello")
        >>> tfrio.verify("train.tfrecord")
        Report(records=1, damage=[])
    """
    missing: list[Damage] = []
    fileset = FileSet.of(
        paths,
        compression_type,
        storage_options,
        max_record_size=max_record_size,
        on_missing=missing.append,
        all_splits=True,
    )
    records, damage = check_files(fileset)
    return Report(records, missing + damage)


def check_files(fileset: FileSet, read: Callable[[FileSet], int] = FileSet.count) -> Report:
    """Report the damage that `read` meets, and the indexes that do not fit the other files."""
    damage: list[Damage] = []
    fileset = replace(fileset, on_damage=damage.append)
    records = read(fileset)
    damaged, indexes = {each.path for each in damage}, Indexes(fileset)

    def misfit(file: File) -> Damage | None:
        try:
            # Comparing a file with its index reads its end, which some web servers make costly.
            places = sidecar.beside(file), file.sibling(INDEX_SUFFIX)
            if (
                str(file) not in damaged
                and file.is_seekable()
                and any(one.found() for one in places)
            ):
                indexes.stored(file.pinned())
        except DataLossError as error:
            return Damage(str(file), 0, 0, str(error).removeprefix(f"{file}: "))
        return None

    misfits = fileset.map(misfit, fileset.files, thread_count(None))
    return Report(records, [*damage, *filter(None, misfits)])
