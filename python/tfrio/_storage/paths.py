"""Turning what the caller names into a list of files."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any, TypeAlias

from tfrio._errors import DamageHandler
from tfrio._storage.clients import StorageOptions
from tfrio._storage.files import Entries, File, LocalFile, NamedFile, ObjectFile, Range, not_found
from tfrio._storage.listing import folder_files, pattern_files, without_companions
from tfrio._storage.patterns import WILDCARD, fits, matches
from tfrio._storage.remote import RemoteFile, read_remote
from tfrio._storage.shard_sets import (
    MOST_SHARDS,
    absent_names,
    refuse_copies,
    report_missing,
    shard_sets,
    shard_suffix,
    split_sharded,
)
from tfrio._storage.urls import without_credentials

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes] | IO[bytes] | File
Paths: TypeAlias = Path | Iterable[Path]

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]*://")
# Hadoop writes file:/path.
_FILE_SCHEME = re.compile(r"file:(//(localhost(?=/))?|(?=/))")


def as_file(path: Path, storage_options: StorageOptions = None) -> File:
    """Return the one file that `path` names, whether or not it exists."""
    if isinstance(path, File):
        return path
    if not isinstance(path, str | bytes | os.PathLike) or hasattr(path, "read"):
        if hasattr(path, "read") or hasattr(path, "write"):
            return ObjectFile(path)
        raise TypeError(f"expected a path, a URL or a binary file, not {type(path).__name__}")
    name = os.fsdecode(path)
    if scheme := _FILE_SCHEME.match(name):
        return LocalFile(name[scheme.end() :])
    return RemoteFile(name, dict(storage_options or {})) if _URL.match(name) else LocalFile(name)


def named_file(path: Path, storage_options: StorageOptions = None, what: str = "path") -> NamedFile:
    """As `as_file`, for an argument called `what` that cannot be a file object."""
    file = as_file(path, storage_options)
    if not isinstance(file, NamedFile):
        raise TypeError(f"{what} must be a path or a URL, not the file object {file}")
    return file


def resolve(
    paths: Paths,
    storage_options: StorageOptions = None,
    on_missing: DamageHandler | None = None,
    *,
    all_splits: bool = False,
    from_shell: bool = False,
) -> list[File]:
    """Return the files that `paths` names: a list's items in order, each one's matches sorted.

    Args:
        on_missing: Is told of the shards that a set lacks, which otherwise are an error.
        all_splits: Take a folder that holds both training and held-out records, or copies.
        from_shell: `paths` is a command's arguments, where a shell may have expanded a pattern.
    """
    items: list[Any]
    if isinstance(paths, Mapping):
        raise TypeError(
            "paths cannot be a dict, whose values would be ignored; "
            "to draw from data sets by weight, use tfrio.Mix(sources, weights)"
        )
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
    names: Counter[str] = Counter()
    for item in items:
        file = as_file(item, storage_options)
        if file is item:
            files.append(file)
        elif isinstance(file, NamedFile):
            files += _expand(file, on_missing, all_splits)
        else:
            # Messages, damage and indexes go by a file's name, and most file objects have none.
            names[file.name] += 1
            if names[file.name] > 1:
                file.name += f" ({names[file.name]})"
            files.append(file)
    return _as_pattern(files, on_missing) if from_shell and len(files) == len(items) else files


def same_file(one: File, other: File) -> bool:
    """Tell whether writing one would destroy the other, however each is spelled."""
    return _identity(one) == _identity(other)


def fetch_ranges(files: Sequence[File], starts: Sequence[int], ends: Sequence[int]) -> list[bytes]:
    """Return the bytes of `files[i]` from `starts[i]` up to `ends[i]`, for every i."""
    wanted = list(zip(files, zip(starts, ends, strict=True), strict=True))
    # Equal files are kept apart, since they may differ in version or credentials.
    remote: dict[int, tuple[RemoteFile, list[Range]]] = {}
    for file, one in wanted:
        if isinstance(file, RemoteFile):
            remote.setdefault(id(file), (file, []))[1].append(one)
    replies = read_remote(list(remote.values())) if remote else []
    fetched = dict(zip(remote, map(iter, replies), strict=True))
    return [
        next(fetched[id(file)]) if id(file) in remote else file.read_range(*one)
        for file, one in wanted
    ]


def _identity(file: File) -> object:
    if isinstance(file, RemoteFile):
        fs, path = file.locate()
        return without_credentials(fs.unstrip_protocol(path))
    try:
        status = os.stat(file.stream.fileno() if isinstance(file, ObjectFile) else file.name)
    except (OSError, AttributeError):
        return id(file.stream) if isinstance(file, ObjectFile) else os.path.realpath(file.name)
    return status.st_dev, status.st_ino


def _expand(
    file: NamedFile, on_missing: DamageHandler | None, all_splits: bool
) -> Sequence[NamedFile]:
    try:
        kind, opened = file.look()
    except PermissionError:
        # A store that may not be listed refuses to say that a name is missing.
        if not split_sharded(file.path):
            raise
        kind = "missing"
    if kind == "file":
        return [opened]
    if kind == "folder":
        files, pattern = folder_files(file, all_splits, on_missing), "*"
    elif sharded := split_sharded(file.path):
        prefix, count, extension = sharded
        needs_all = on_missing is None or count > MOST_SHARDS
        files, pattern = _shards(file.at(prefix), count, extension, needs_all), "*"
    elif WILDCARD.search(file.path):
        files = pattern_files(file, all_splits, on_missing)
        # Where the pattern matched folders, it says nothing of the names in them.
        pattern = file.basename if fits(files[0].basename, file.basename) else "*"
    else:
        raise not_found(os.strerror(errno.ENOENT), file)
    sets = shard_sets(files)
    if not all_splits:
        refuse_copies(files, sets)
    for shards in sets:
        absent = (name for name in absent_names(shards) if fits(name, pattern))
        report_missing(shards[0], absent, on_missing)
    return files


def _shards(prefix: NamedFile, count: int, extension: str, needs_all: bool) -> list[NamedFile]:
    # One listing saves a request for each shard, where the storage allows it.
    listed: Entries = {}
    with contextlib.suppress(OSError):
        listed = prefix.parent.children()
    shards = []
    for number in range(count):
        shard = prefix.sibling(shard_suffix(number, count) + prefix.unescaped(extension))
        if listed.get(shard) == "file" or ((needs_all or not listed) and shard.exists()):
            shards.append(shard)
        elif needs_all:
            raise not_found(f"One of {count} shards is missing", shard)
    if not shards:
        raise not_found(f"All {count} shards are missing", shard)
    return shards


def _as_pattern(files: list[File], on_missing: DamageHandler | None) -> list[File]:
    """Check a list of local files as the pattern that a shell may have made it of."""
    local = [file for file in files if isinstance(file, LocalFile)]
    if not 1 < len(local) == len(files) or not (data := without_companions(local)):
        return files
    for shards in shard_sets(data):
        # If any other shard of the set is there, the list is a choice among them.
        others = map(shards[0].file.parent.child, absent_names(shards))
        if len(shards) > 1 and not any(one.exists() or matches(one) for one in others):
            report_missing(shards[0], absent_names(shards), on_missing)
    return list(data)
