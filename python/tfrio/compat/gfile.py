"""`tf.io.gfile` and `tf.gfile`: local files, and fsspec URLs with the extra tfrio[remote]."""

from __future__ import annotations

import errno
import os
import re
import shutil
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfrio._storage import NamedFile, matches, named_file, open_output
from tfrio.compat._coverage import module_getattr

__all__ = [
    "Copy", "DeleteRecursively", "Exists", "FastGFile", "GFile", "Glob", "IsDirectory",
    "ListDirectory", "MakeDirs", "MkDir", "Open", "Remove", "Rename", "copy", "exists", "glob",
    "isdir", "listdir", "makedirs", "mkdir", "remove", "rename", "rmtree",
]  # fmt: skip
__getattr__ = module_getattr("tf.io.gfile")


class GFile:
    """The file `name`, which takes both `bytes` and `str` in any `mode`. Text is UTF-8."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        access = mode.replace("b", "")
        if access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise ValueError(f"mode must be r, w or a, with or without + and b, not {mode!r}")
        self.name = name
        self.mode = mode
        self._file = _named(name).open(f"{access}b")

    def read(self, n: int | None = -1) -> Any:
        """Return the next `n` bytes, or all that are left."""
        data = self._file.read(-1 if n is None else n)
        return data if "b" in self.mode else data.decode()

    def readline(self) -> Any:
        """Return the next line. As in TensorFlow, a line of text has no carriage returns."""
        line = self._file.readline()
        return line if "b" in self.mode else line.replace(b"\r", b"").decode()

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: bytes | str) -> None:
        """Write `file_content`."""
        self._file.write(file_content.encode() if isinstance(file_content, str) else file_content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Go to `offset`, counted from `whence`."""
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
    """Tell whether `path` names a file or a folder."""
    return _named(path).kind() != "missing"


def isdir(path: Any) -> bool:
    """Tell whether `path` names a folder."""
    return _named(path).kind() == "folder"


def glob(pattern: Any) -> list[str]:
    """Return the sorted matches of a pattern, or of each of a list in turn."""
    if isinstance(pattern, list | tuple):
        return [match for one in pattern for match in glob(one)]
    if (file := _named(pattern)).is_local and not re.search(r"[*?[]", file.name):
        return [] if file.kind() == "missing" else [file.name]  # `list_files` may bring thousands.
    # TensorFlow takes the character after a backslash literally.
    name = re.sub(r"\\([*?[])", r"[\1]", file.name)
    return sorted(match.name for match in matches(_named(name), as_tensorflow=True))


def listdir(path: Any) -> list[str]:
    """Return the sorted names in the folder `path`."""
    if (folder := _named(path)).is_local:
        return sorted(os.listdir(folder.name or os.curdir))
    return sorted(file.basename for file in folder.children())


def makedirs(path: Any) -> None:
    """Make the folder `path` and its parents, where they are missing."""
    folder = _named(path)
    if folder.name:  # Scripts pass the folder of a bare file name.
        folder.make_folder()


def mkdir(path: Any) -> None:
    """Make the folder `path` if it is missing. On a disk, its parent must exist."""
    if (folder := _named(path)).is_local:
        _existing(os.path.dirname(os.path.abspath(folder.name)))
    folder.make_folder()


def remove(path: Any) -> None:
    """Delete the file `path`."""
    _existing(path).remove()


def rmtree(path: Any) -> None:
    """Delete `path` and all that is in it."""
    file = _existing(path)
    if file.kind() == "folder" and not os.path.islink(file.name):
        file.remove_folder()
    else:
        file.remove()


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copy the file `src` to `dst`, which may exist only with `overwrite`."""
    source, target = _existing(src), _target(dst, overwrite)
    with source.open() as stream, open_output(target, atomic=True) as output:
        shutil.copyfileobj(stream, output)


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Move `src` to `dst` in the same file system. That may exist only with `overwrite`."""
    source, target = _existing(src), _target(dst, overwrite)
    if source.at(target.path) != target:
        raise ValueError(f"cannot rename {source} to another file system; copy and remove it")
    if source != target:
        source.move_to(target)


def _existing(path: Any) -> NamedFile:
    file = _named(path)
    if not os.path.islink(file.name) and file.kind() == "missing":
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(file))
    return file


def _target(path: Any, overwrite: bool) -> NamedFile:
    file = _named(path)
    if not overwrite and file.exists():
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(file))
    return file


def _named(name: Any) -> NamedFile:
    return named_file(os.fsdecode(name.item() if isinstance(name, np.ndarray) else name))


# TensorFlow 1's spellings.
FastGFile = Open = GFile
Copy = copy
DeleteRecursively = rmtree
Exists = exists
Glob = glob
IsDirectory = isdir
ListDirectory = listdir
MakeDirs = makedirs
MkDir = mkdir
Remove = remove
Rename = rename
