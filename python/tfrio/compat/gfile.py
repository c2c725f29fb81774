"""`tf.io.gfile` and `tf.gfile`: local files, and fsspec URLs with the extra tfrio[remote]."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator
from typing import IO, Any, cast

import numpy as np

from tfrio._files.files import NamedFile
from tfrio._files.paths import as_file, matches
from tfrio._files.remote import RemoteFile
from tfrio.compat._coverage import module_getattr

__all__ = [
    "Exists",
    "FastGFile",
    "GFile",
    "Glob",
    "IsDirectory",
    "ListDirectory",
    "MakeDirs",
    "Open",
    "Remove",
    "exists",
    "glob",
    "isdir",
    "listdir",
    "makedirs",
    "remove",
]
__getattr__ = module_getattr("tf.io.gfile", __all__)


class GFile:
    """A file that takes both `bytes` and `str` in any mode. Text is UTF-8."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        access = mode.replace("b", "")
        if access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise ValueError(f"mode must be r, w or a, with or without + and b, not {mode!r}")
        self.name = name
        self.mode = mode
        self._file = _open(_named(name), f"{access}b")

    def read(self, n: int | None = -1) -> Any:
        data = self._file.read(-1 if n is None else n)
        return data if "b" in self.mode else data.decode()

    def readline(self) -> Any:
        """Return the next line. As in TensorFlow, a line of text has no carriage returns."""
        line = self._file.readline()
        return line if "b" in self.mode else line.replace(b"\r", b"").decode()

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: bytes | str) -> None:
        self._file.write(file_content.encode() if isinstance(file_content, str) else file_content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return self._file.seekable()

    def tell(self) -> int:
        return self._file.tell()

    def size(self) -> int:
        position = self.tell()
        end = self.seek(0, os.SEEK_END)
        self.seek(position)
        return end

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def exists(path: Any) -> bool:
    return _named(path).kind() != "missing"


def isdir(path: Any) -> bool:
    return _named(path).kind() == "folder"


def glob(pattern: Any) -> list[str]:
    """Return the sorted matches of a pattern, or of each of a list in turn."""
    if isinstance(pattern, list | tuple):
        return [match for one in pattern for match in glob(one)]
    # TensorFlow takes the character after a backslash literally.
    name = re.sub(r"\\([*?[])", r"[\1]", _named(pattern).name)
    return sorted(file.name for file in matches(_named(name), as_tensorflow=True))


def listdir(path: Any) -> list[str]:
    return sorted(file.basename for file in _named(path).children())


def makedirs(path: Any) -> None:
    folder = _named(path)
    if folder.name:  # Scripts pass the folder of a bare file name.
        folder.make_folder()


def remove(path: Any) -> None:
    file = _named(path)
    if not os.path.islink(file.name) and file.kind() == "missing":
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(file))
    file.remove()


def _named(name: Any) -> NamedFile:
    file = as_file(os.fsdecode(name.item() if isinstance(name, np.ndarray) else name))
    return cast(NamedFile, file)


def _open(file: NamedFile, mode: str) -> IO[bytes]:
    if not isinstance(file, RemoteFile):
        return open(file.name, mode)
    if mode == "rb":
        return file.open()
    fs, path = file.locate()
    with file.errors():
        fs.invalidate_cache(path)
        return cast(IO[bytes], fs.open(path, mode))


# TensorFlow 1's spellings.
FastGFile = Open = GFile
Exists = exists
Glob = glob
IsDirectory = isdir
ListDirectory = listdir
MakeDirs = makedirs
Remove = remove
