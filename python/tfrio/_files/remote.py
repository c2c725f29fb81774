"""Files behind fsspec URLs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import IO, Any, TypeAlias

from tfrio._arguments import import_extra
from tfrio._files.files import CHUNK_SIZE, Chunks, Kind, NamedFile

StorageOptions: TypeAlias = Mapping[str, Any] | None

_LARGEST_REQUEST = 16 << 20


def filesystem(url: str, storage_options: StorageOptions = None) -> tuple[Any, str]:
    """Return the file system of `url`, and the path within it.

    A file system does not survive `fork`, so ask each time: fsspec keeps one for each process.
    """
    fs, path = import_extra("fsspec", "remote").url_to_fs(url, **(storage_options or {}))
    return fs, path


def has_protocol(fs: Any, *protocols: str) -> bool:
    own = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
    return any(protocol in own for protocol in protocols)


@dataclass(frozen=True)
class RemoteFile(NamedFile):
    name: str
    # Kept out of the repr, since it holds credentials.
    storage_options: StorageOptions = field(default=None, repr=False, compare=False)

    def locate(self) -> tuple[Any, str]:
        return filesystem(self.name, self.storage_options)

    @property
    def path(self) -> str:
        return self.locate()[1]

    def at(self, path: str) -> RemoteFile:
        return self._all_at([path])[0]

    def kind(self) -> Kind:
        fs, path = self.locate()
        # Another process may have changed the folder since fsspec last listed it.
        fs.invalidate_cache(path)
        try:
            return _kind(fs.info(path))
        except FileNotFoundError:
            return "missing"

    def size(self) -> int:
        fs, path = self.locate()
        size = fs.size(path)
        if size is None:
            raise OSError(f"{self.name}: the server does not tell the size of this file")
        return int(size)

    def is_seekable(self) -> bool:
        return True

    def sibling(self, suffix: str) -> RemoteFile:
        fs, path = self.locate()
        path, mark, query = path.partition("?") if has_protocol(fs, "http") else (path, "", "")
        return self.at(path + suffix + mark + query)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        # Some file systems, such as archives, close their files when they are dropped.
        fs, path = self.locate()
        # With read-ahead, s3fs would fetch 50 MiB for a header.
        with fs.open(path, "rb", cache_type="none") as file:
            yield file

    def chunks(self) -> Chunks:
        fs, path = self.locate()
        # Not every web server answers requests for ranges; a block size of 0 makes just one.
        with fs.open(path, "rb", block_size=0) if has_protocol(fs, "http") else self.open() as file:
            # Requests start small for a reader that wants a few records, and grow for the rest.
            request, received = CHUNK_SIZE, 0
            while data := file.read(request):
                for start in range(0, len(data), CHUNK_SIZE):
                    yield data[start : start + CHUNK_SIZE]
                received += len(data)
                request = min(4 * request, _LARGEST_REQUEST)
            size = getattr(file, "size", None)
            if isinstance(size, int) and received < size:
                raise OSError(f"{self.name}: the download ended after {received} of {size} bytes")

    def read_range(self, start: int, end: int) -> bytes:
        # S3 refuses a range that starts at the end of an object, even of an empty one.
        with self.open() as file:
            file.seek(start)
            return file.read(end - start)

    def children(self) -> dict[NamedFile, Kind]:
        fs, path = self.locate()
        fs.invalidate_cache(path)
        listing = fs.ls(path, detail=True)
        return self._entries({info["name"]: info for info in listing})

    def matches(self) -> dict[NamedFile, Kind]:
        fs, pattern = self.locate()
        fs.invalidate_cache()
        dotted = [part for part in pattern.split("/") if part.startswith(".")]

        def is_visible(path: str) -> bool:
            hidden = (part for part in path.split("/") if part.startswith("."))
            return all(any(fnmatchcase(part, wanted) for wanted in dotted) for part in hidden)

        found = fs.glob(pattern, detail=True)
        return self._entries({path: info for path, info in found.items() if is_visible(path)})

    def make_folder(self) -> None:
        fs, path = self.locate()
        # S3 has no folders, and s3fs would make a bucket of a mistyped name.
        if not has_protocol(fs, "s3"):
            fs.makedirs(path, exist_ok=True)

    def remove_folder(self) -> None:
        fs, path = self.locate()
        # In an object store, an empty folder does not exist.
        with contextlib.suppress(FileNotFoundError):
            fs.rm(path, recursive=True)

    def move_to(self, destination: NamedFile) -> None:
        fs, path = self.locate()
        if import_extra("fsspec", "remote").AbstractFileSystem.mv is type(fs).mv:
            # This is all that the inherited `mv` does, after reading the names as patterns.
            fs.cp_file(path, destination.path)
            fs.rm_file(path)
        else:
            fs.mv(path, destination.path)

    def _entries(self, infos: Mapping[str, Mapping[str, Any]]) -> dict[NamedFile, Kind]:
        return dict(zip(self._all_at(infos), map(_kind, infos.values()), strict=True))

    def _all_at(self, paths: Iterable[str]) -> list[RemoteFile]:
        """Swap the path within the URL, which keeps its host and any chained file systems."""
        fs, own = self.locate()
        start = self.name.find(own, self.name.index("://") + 2) if own else -1
        if start < 0:
            return [RemoteFile(fs.unstrip_protocol(path), self.storage_options) for path in paths]
        before, after = self.name[:start], self.name[start + len(own) :].lstrip("/")
        return [RemoteFile(before + path + after, self.storage_options) for path in paths]


def fetch_remote_ranges(
    files: Sequence[RemoteFile], starts: Sequence[int], ends: Sequence[int]
) -> list[bytes]:
    """Fetch ranges with one call to each file system, which may run them at the same time."""
    located = {file: file.locate() for file in set(files)}
    positions: dict[Any, list[int]] = {}
    for position, file in enumerate(files):
        if starts[position] < ends[position]:
            positions.setdefault(located[file][0], []).append(position)
    results = [b""] * len(files)
    for fs, group in positions.items():
        paths = [located[files[position]][1] for position in group]
        fetched = fs.cat_ranges(paths, [starts[i] for i in group], [ends[i] for i in group])
        for position, data in zip(group, fetched, strict=True):
            if isinstance(data, BaseException):
                raise data
            results[position] = data
    return results


def _kind(info: Mapping[str, Any]) -> Kind:
    # Some tools mark a folder in an object store with an empty object whose name ends in a slash.
    return "folder" if info["type"] == "directory" or not os.path.basename(info["name"]) else "file"
