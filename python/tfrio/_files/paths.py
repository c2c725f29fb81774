"""Turning what the caller names into a list of files."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any, TypeAlias

from tfrio._files.files import INDEX_SUFFIX, File, Kind, LocalFile, NamedFile, ObjectFile
from tfrio._files.remote import RemoteFile, StorageOptions, fetch_remote_ranges, filesystem
from tfrio._files.segments import format_of

__all__ = [
    "File",
    "Path",
    "Paths",
    "as_file",
    "fetch_ranges",
    "filesystem",
    "resolve",
    "shard_suffix",
]

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes] | IO[bytes] | File
Paths: TypeAlias = Path | Iterable[Path]

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]*://")
_SHARDED = re.compile(r"(?P<prefix>.+)@(?P<count>[1-9][0-9]*)(?P<extension>\.[^/@]*)?", re.DOTALL)
_WILDCARD = re.compile(r"[*?[]")
_NAMED_AS_RECORDS = re.compile(
    r"(\.(tfrecords?|tfrec|tfr)|-\d+-of-\d+|^part-[-\dmr]+)(\.(gz|gzip|z|zz|zlib))?$", re.IGNORECASE
)


def as_file(path: Path, storage_options: StorageOptions = None) -> File:
    """Return the one file that `path` names, whether or not it exists."""
    if isinstance(path, str):
        name = path
    elif isinstance(path, File):
        return path
    elif isinstance(path, bytes | os.PathLike) and not hasattr(path, "read"):
        name = os.fsdecode(path)
    elif hasattr(path, "read") or hasattr(path, "write"):
        return ObjectFile(path)
    else:
        raise TypeError(f"expected a path, a URL or a binary file, not {type(path).__name__}")
    if not _URL.match(name):
        return LocalFile(name)
    if name.startswith("file://"):
        return LocalFile(name.removeprefix("file://"))
    return RemoteFile(name, dict(storage_options or {}))


def resolve(paths: Paths, storage_options: StorageOptions = None) -> list[File]:
    """Return the files that `paths` names: a list's items in order, each one's matches sorted."""
    items: list[Any]
    if isinstance(paths, str | bytes) or hasattr(paths, "read") or not isinstance(paths, Iterable):
        items = [paths]
    elif isinstance(paths, set | frozenset):
        # A set's order differs between processes, which must agree on the order of records.
        items = sorted(paths, key=str)
    else:
        items = list(paths)
    if not items:
        raise FileNotFoundError(errno.ENOENT, "the list of paths is empty")
    files: list[File] = []
    for item in items:
        file = as_file(item, storage_options)
        files += _expand(file) if isinstance(file, NamedFile) and file is not item else [file]
    return files


def shard_suffix(number: int, count: int) -> str:
    return f"-{number:05d}-of-{count:05d}"


def fetch_ranges(files: Sequence[File], starts: Sequence[int], ends: Sequence[int]) -> list[bytes]:
    """Return the bytes of `files[i]` from `starts[i]` up to `ends[i]`, for every i."""
    remote = {i: file for i, file in enumerate(files) if isinstance(file, RemoteFile)}
    ranges = [starts[i] for i in remote], [ends[i] for i in remote]
    fetched = dict(zip(remote, fetch_remote_ranges(list(remote.values()), *ranges), strict=True))
    return [
        fetched[i] if i in fetched else file.read_range(starts[i], ends[i])
        for i, file in enumerate(files)
    ]


def _expand(file: NamedFile) -> Sequence[NamedFile]:
    kind = file.kind()
    if kind == "file":
        return [file]
    if kind == "folder":
        return _folder_files(file)
    if sharded := _SHARDED.fullmatch(file.path):
        prefix = file.at(sharded["prefix"])
        return _shards(prefix, int(sharded["count"]), sharded["extension"] or "")
    if _WILDCARD.search(file.path):
        return _pattern_files(file)
    raise _not_found(os.strerror(errno.ENOENT), file)


def _folder_files(folder: NamedFile) -> list[NamedFile]:
    files = [file for file in _data_files(folder.children()) if _may_hold_records(file)]
    if not files:
        raise _not_found("No TFRecord files directly in the folder", folder)
    return files


def _pattern_files(pattern: NamedFile) -> list[NamedFile]:
    matches = pattern.matches()
    if files := _data_files(matches):
        return files
    # Folders count only where nothing else matches, since `**` matches them beside their files.
    folders = _sorted(file for file, kind in matches.items() if kind == "folder")
    if not folders:
        raise _not_found("No files match the pattern", pattern)
    return [file for folder in folders for file in _folder_files(folder)]


def _shards(prefix: NamedFile, count: int, extension: str) -> list[NamedFile]:
    # One listing saves a request for each shard, where the storage allows it.
    listed: Mapping[NamedFile, Kind] = {}
    with contextlib.suppress(OSError):
        listed = prefix.sibling(f"-*-of-{count:05d}{extension}").matches()
    shards = []
    for number in range(count):
        shard = prefix.sibling(shard_suffix(number, count) + extension)
        if listed.get(shard) != "file" and not shard.exists():
            raise _not_found(f"One of {count} shards is missing", shard)
        shards.append(shard)
    return shards


def _data_files(entries: Mapping[NamedFile, Kind]) -> list[NamedFile]:
    # A broken link stays in, to fail when it is opened rather than go unnoticed.
    files = (file for file, kind in entries.items() if kind != "folder")
    return _sorted(file for file in files if not file.basename.endswith(INDEX_SUFFIX))


def _may_hold_records(file: NamedFile) -> bool:
    """When in doubt, say yes: a damaged shard must be reported, not passed over."""
    name = file.basename
    if name.startswith("."):
        return False
    if _NAMED_AS_RECORDS.search(name):
        return True
    if not file.is_seekable() or (name.startswith("_") and file.size() == 0):
        return False
    found = format_of(file)
    return found is None or found.may_stand_for_records


def _sorted(files: Iterable[NamedFile]) -> list[NamedFile]:
    return sorted(files, key=lambda file: file.name)


def _not_found(reason: str, file: File) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, reason, file.name)
