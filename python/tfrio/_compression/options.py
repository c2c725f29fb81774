"""The options of GZIP and ZLIB streams, and compressors for them."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import operator
import zlib
from collections.abc import Container
from types import ModuleType
from typing import Any, TypeAlias

from tfrio._storage import Compression

# zlib asks for the GZIP wrapper by adding this to the window's bits.
_GZIP_WRAPPER = 16
_NAMES: dict[object, Compression] = {
    **dict.fromkeys([None, "", 0], ""),
    **dict.fromkeys(["ZLIB", 1], "ZLIB"),
    **dict.fromkeys(["GZIP", 2], "GZIP"),
}


@dataclasses.dataclass
class TFRecordOptions:
    """How a file is compressed, with TensorFlow's arguments. `None` leaves each at its default.

    Args:
        compression_type: "GZIP", "ZLIB", or "" for a plain file.
        flush_mode: One of zlib's, from 0 to 3. Any but 0 flushes the stream each time that the
            writer empties its buffer.
        input_buffer_size: Has no effect.
        output_buffer_size: Has no effect.
        window_bits: From 9 to 15: how far back the stream may refer, as a power of two. For GZIP,
            16 may be added.
        compression_level: From 0 to 9, or -1 for zlib's default. 1 is by far the fastest.
        compression_method: 8, which is DEFLATE.
        mem_level: From 1 to 9: how much memory the compressor uses.
        compression_strategy: One of zlib's, from 0 to 4.

    Raises:
        ValueError: An argument is out of its range.
    """

    compression_type: Options = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        windows = [*range(9, 16)]
        if compression_name(self.compression_type) != "ZLIB":
            windows += [bits + _GZIP_WRAPPER for bits in windows]
        self._check("window_bits", windows, "from 9 to 15 (or for GZIP, from 25 to 31)")
        self._check("flush_mode", range(4), "from 0 to 3")
        self._check("compression_level", range(-1, 10), "from -1 to 9")
        self._check("compression_method", [zlib.DEFLATED], "8")
        self._check("mem_level", range(1, 10), "from 1 to 9")
        self._check("compression_strategy", range(5), "from 0 to 4")

    @classmethod
    def get_compression_type_string(cls, options: Options) -> str:
        """Return "GZIP", "ZLIB" or "" for `options`, which is anything that a writer takes."""
        return compression_name(options)

    def _check(self, name: str, allowed: Container[int], in_words: str) -> None:
        value = getattr(self, name)
        if value is not None and operator.index(value) not in allowed:
            raise ValueError(f"{name} must be {in_words}, not {value}")


Options: TypeAlias = TFRecordOptions | str | bytes | int | None


def compression_name(options: Options) -> Compression:
    name: Any = getattr(options, "compression_type", options)
    if isinstance(name, TFRecordOptions):
        return compression_name(name)
    if isinstance(name, bytes):
        name = name.decode(errors="replace")
    problem = f'compression must be None, "GZIP", "ZLIB" or TFRecordOptions, not {name!r}'
    if name is True or not isinstance(name, str | int | None):
        raise TypeError(problem)
    key = name.upper() if isinstance(name, str) else name
    if key not in _NAMES:
        raise ValueError(problem)
    return _NAMES[key]


def stated_compression(options: Options) -> Compression | None:
    """As `compression_name`, but None where the caller left it open."""
    if getattr(options, "compression_type", options) is None:
        return None
    return compression_name(options)


def as_options(options: Options) -> TFRecordOptions:
    """Return a checked copy, of TensorFlow's class of the same name too."""
    names = (field.name for field in dataclasses.fields(TFRecordOptions))
    values: dict[str, Any] = {name: getattr(options, name, None) for name in names}
    values["compression_type"] = stated_compression(options)
    return TFRecordOptions(**values)


def window_bits(compression: Compression, bits: int = zlib.MAX_WBITS) -> int:
    return bits % _GZIP_WRAPPER + (_GZIP_WRAPPER if compression == "GZIP" else 0)


@functools.cache
def full_zlib() -> ModuleType:
    """The fastest library that offers all of `zlib`."""
    try:
        return importlib.import_module("zlib_ng.zlib_ng")
    except ImportError:
        return zlib


@functools.cache
def fast_zlib() -> ModuleType:
    """The fastest library, which may have few levels and cannot copy its state."""
    try:
        return importlib.import_module("isal.isal_zlib")
    except ImportError:
        return full_zlib()
