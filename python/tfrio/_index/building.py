"""Writing a file's index when asked to."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE
from tfrio._index import sidecar
from tfrio._index.fileset import FileSet
from tfrio._index.indexes import index_beside, save_index
from tfrio._index.scanning import scan_layout
from tfrio._index.text_index import format_lines
from tfrio._storage import Paths, as_file, named_file, redacted, same_file


def build_index(
    path: Paths,
    index_path: str | os.PathLike[str] | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> str:
    """Write the index of one file, plain or compressed. It appears whole or not at all.

    The index gets the file's permissions, since that of a compressed file holds pieces of it.

    Args:
        path: The file. Its records' headers are checked, and a compressed stream's checksum.
        index_path: The file to write, or an existing folder that `index=` will name. By default
            it is `<name>.index` beside a plain file, and `.<name>.records.index` beside a
            compressed one.
        storage_options: What fsspec needs to open a URL.
        max_record_size: A larger record is taken for damage.

    Returns:
        The name of the index.

    Raises:
        DataLossError: The file is damaged.
        ValueError: `path` names several files or a stream, or `index_path` is the file itself.

    Examples:
        >>> with tfrio.TFRecordWriter("train.tfrecord") as writer:
        ...     writer.write(b"hello")
        >>> tfrio.build_index("train.tfrecord")
        'train.tfrecord.index'
    """
    fileset = FileSet.of(
        path, storage_options=storage_options, max_record_size=max_record_size, all_splits=True
    )
    if len(fileset.files) != 1:
        shown = redacted(repr(path))
        raise ValueError(f"an index covers one file, but {shown} names {len(fileset.files)}")
    return write_index(fileset, index_path)


def write_index(fileset: FileSet, index_path: str | os.PathLike[str] | None = None) -> str:
    """Do the work of `build_index`, for a set of one file."""
    (file,) = fileset.files
    target = None if index_path is None else as_file(index_path, fileset.storage_options)
    if target and same_file(file, target):
        raise ValueError(f"the index would overwrite {file} itself")
    layout = scan_layout(fileset.pinned())
    is_sidecar = layout.blocks is not None
    if target and target.kind() == "folder":
        target, is_sidecar = sidecar.within(named_file(target), file), True
    target = target or index_beside(file, is_sidecar)
    save_index(target, file, [layout.pack()] if is_sidecar else format_lines(layout.offsets))
    return target.name
