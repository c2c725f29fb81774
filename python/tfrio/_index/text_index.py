"""The index of DALI and the `tfrecord` package: a line `offset length` for each record."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator

import numpy as np

from tfrio import _core
from tfrio._arrays import Offsets
from tfrio._index.layout import FRAMING_SIZE, in_slices
from tfrio._storage import CHUNK_SIZE, File

# Two numbers of up to 20 digits, with room for what ends the line before.
_TAIL_SIZE = 64


def format_lines(offsets: Offsets) -> Iterator[bytes]:
    return map(_core.format_index, in_slices(offsets))


def parse_lines(chunks: Iterable[bytes]) -> Offsets:
    """Return where each record starts and the last one ends, or raise ValueError with a reason."""
    # A bytearray grows in place, where joining arrays would need twice the memory.
    packed = bytearray(np.int64(0).tobytes())
    end = 0
    for text in _whole_lines(chunks):
        is_numeric = not text.translate(None, b"0123456789 \t\r\n")
        if not is_numeric or len(numbers := np.fromstring(text, np.int64, sep=" ")) % 2:
            raise ValueError("it is not made of lines `offset length`")
        starts, lengths = numbers.reshape(-1, 2).T
        ends = starts + lengths
        if starts[0] != end or (starts[1:] != ends[:-1]).any():
            raise ValueError("its records do not follow one another from byte 0")
        if (lengths < FRAMING_SIZE).any() or (ends < 0).any():
            raise ValueError("it gives a length that no record can have")
        packed += ends.tobytes()
        end = int(ends[-1])
    return np.frombuffer(packed, np.int64)


def size_covered(index: File) -> int:
    """Return where the last record ends, or 0 if the last line does not say."""
    size = index.size()
    numbers = index.read_range(max(size - _TAIL_SIZE, 0), size).split()[-2:]
    is_line = len(numbers) == 2 and all(map(bytes.isdigit, numbers))
    return min(sum(map(int, numbers)), sys.maxsize) if is_line else 0


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        # So much text with no line end is no index, which parsing it will show.
        cut = text.rfind(b"\n") + 1 or (len(text) if len(text) > CHUNK_SIZE else 0)
        text, rest = text[:cut], text[cut:]
        if text.strip():
            yield text
    if rest.strip():
        yield rest
