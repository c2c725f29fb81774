"""Where the records of a file lie: found by scanning it, or read from its index.

An index has a line `offset length` a record, as DALI and the `tfrecord` package write it. In
memory it is an array of where each record starts and where the last one ends.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import IO, Any

import numpy as np

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, read_options
from tfrio._arrays.columns import Offsets
from tfrio._errors import DataLossError
from tfrio._files.files import INDEX_SUFFIX
from tfrio._files.formats import HEADER_SIZE
from tfrio._files.output import Output
from tfrio._files.paths import File, Paths, fetch_ranges, resolve
from tfrio._files.segments import compression_of, open_segments

_FRAMING_SIZE = 16
# Indexes are handled in pieces, so that only the offsets take memory.
_BYTES_A_PIECE = 1 << 20
_LINES_A_PIECE = 1 << 16


def build_index(
    path: Paths,
    index_path: str | os.PathLike[str] | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> str:
    """Write the index of one uncompressed file, by default to `<path>.index`, and return where.

    The index appears whole or not at all. Only the records' headers are read and checked.
    """
    files = resolve(path, storage_options)
    if len(files) != 1:
        raise ValueError(f"an index covers one file, but {path!r} names {len(files)}")
    (file,) = files
    require_uncompressed(file)
    destination = file.sibling(INDEX_SUFFIX).name if index_path is None else os.fspath(index_path)
    if _is_same_file(file.name, destination):
        raise ValueError(f"the index would overwrite {file.name} itself")
    offsets = _scan(file, read_options(max_record_size=max_record_size))
    with Output(destination, atomic=True, storage_options=storage_options) as output:
        for first in range(0, len(offsets) - 1, _LINES_A_PIECE):
            output.write(_core.format_index(offsets[first : first + _LINES_A_PIECE + 1]))
    return destination


def _is_same_file(one: str, other: str) -> bool:
    return one == other or (
        os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)
    )


def require_uncompressed(file: File) -> None:
    if compression := compression_of(file):
        raise ValueError(
            f"{file.name} is {compression}-compressed, so its records can only be read in order. "
            "Read it with read_batches or Loader(shuffle_buffer=N), or write it uncompressed"
        )


def index_beside(file: File) -> File | None:
    index = file.sibling(INDEX_SUFFIX)
    return index if index.exists() else None


def find_offsets(
    file: File,
    index: File | None,
    *,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    recover: bool = False,
) -> Offsets:
    """Locate the records of `file`. With `recover`, a damaged stretch counts as one record."""
    if index is not None:
        return _read_index(file, index, recover)
    try:
        return _scan(file, read_options(check_crc, max_record_size))
    except DataLossError:
        if not recover:
            raise
    # Recovery reads every byte, so it is kept for the files that need it. The damage is reported
    # later, by whoever reads the entry.
    return _scan(file, read_options(check_crc, max_record_size, lambda damage: None))


def _scan(file: File, options: _core.ReadOptions) -> Offsets:
    with closing(open_segments([file], "")) as segments:
        return _core.scan_offsets(segments, options)


def _read_index(file: File, index: File, recover: bool) -> Offsets:
    """Read an index and check that it tiles `file`. The core checks each header that it reads."""

    def misfit(reason: str) -> DataLossError:
        return DataLossError(
            f"{file.name}: the index {index.name} does not fit this file: {reason}. "
            "The file has changed or the index is another's; run build_index again, or delete it",
            path=file.name,
        )

    # A bytearray grows in place, where joining arrays would need twice the memory.
    packed = bytearray(np.int64(0).tobytes())
    end = 0
    with index.open() as stream:
        for text in _whole_lines(stream):
            entries = _parse_entries(text)
            if entries is None:
                raise misfit("it is not made of lines `offset length`")
            starts, lengths = entries.T
            ends = starts + lengths
            if starts[0] != end or (starts[1:] != ends[:-1]).any():
                raise misfit("its records do not follow one another from byte 0")
            if (lengths < _FRAMING_SIZE).any() or (ends < 0).any():
                raise misfit("it gives a length that no record can have")
            packed += ends.tobytes()
            end = int(ends[-1])
    if end != (size := file.size()):
        raise misfit(f"it covers {end} bytes, and the file has {size}")
    offsets = np.frombuffer(packed, np.int64)
    if not _ends_match(file, offsets, recover):
        raise misfit("the file's records lie elsewhere")
    return offsets


def _whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while piece := stream.read(_BYTES_A_PIECE):
        text = rest + piece
        # A whole piece with no line end is no index, which parsing it will show.
        cut = text.rfind(b"\n") + 1 or (len(text) if len(text) > _BYTES_A_PIECE else 0)
        text, rest = text[:cut], text[cut:]
        if text.strip():
            yield text
    if rest.strip():
        yield rest


def _parse_entries(text: bytes) -> Offsets | None:
    if text.translate(None, b"0123456789 \t\r\n"):
        return None
    numbers = np.fromstring(text, np.int64, sep=" ")
    return None if len(numbers) % 2 else numbers.reshape(-1, 2)


def _ends_match(file: File, offsets: Offsets, recover: bool) -> bool:
    """Compare the first and last header, so that most stale indexes fail before giving a count."""
    if len(offsets) == 1:
        return True
    starts = offsets[[0, -2]].tolist()
    ends = offsets[[1, -1]].tolist()
    headers = fetch_ranges([file, file], starts, [start + HEADER_SIZE for start in starts])
    return all(
        int.from_bytes(header[:8], "little") == end - start - _FRAMING_SIZE
        or (recover and not _core.is_record_header(header))
        for header, start, end in zip(headers, starts, ends, strict=True)
    )
