"""Which files a folder or a pattern stands for."""

from __future__ import annotations

import errno
import functools
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeAlias

from tfrio._errors import Damage
from tfrio._storage.files import INDEX_SUFFIX, File, Kind, NamedFile
from tfrio._storage.formats import CONTENT_SAMPLE_SIZE, identify_content

Entries: TypeAlias = Mapping[NamedFile, Kind]

WILDCARD = re.compile(r"[*?[]")
_INDEX_SUFFIXES = (INDEX_SUFFIX, ".idx", ".tfindex")
_NAMED_AS_RECORDS = re.compile(
    r"(\.(tfrecords?|tfrec|tfr)|-\d+-of-\d+|^part-[-\dmr]+)(\.(gz|gzip|z|zz|zlib))?$", re.IGNORECASE
)
# What Hadoop and Spark leave beside data: _SUCCESS, _temporary, day=1_$folder$.
_MARKER = re.compile(r"_|.*_\$folder\$$")
# Hadoop and Spark keep the files of unfinished and failed attempts here.
_UNFINISHED = "_temporary"
_PARTITION = re.compile(r"[^._=][^=]*=")
_SHARD = re.compile(r"(?P<prefix>.*[-_.]|)(?P<number>\d+)(?P<rest>-of-0*(?P<count>\d{1,6})(\..*)?)")
_TFDS_SHARD = re.compile(r"[^-]+-(?P<split>.+)\.tfrecord-\d+-of-\d+")
_SHARDS_NAMED = 3


def folder_files(folder: NamedFile) -> list[NamedFile]:
    """Return the files in a folder that may hold records, or else those of its partitions."""
    if not (files := _files_below(folder)):
        raise not_found("No TFRecord files directly in the folder", folder)
    return files


def pattern_files(pattern: NamedFile) -> list[NamedFile]:
    entries = matches(pattern)
    named = _sorted(entries, "file")
    indexes = [file for file in named if file.basename.endswith(_INDEX_SUFFIXES)]
    files = [
        file
        for file in named
        if not file.basename.endswith(_INDEX_SUFFIXES)
        and (not _MARKER.match(file.basename) or _may_hold_records(file))
    ]
    # Folders count only where no file matches, since `**` matches them beside their files.
    if files and "**" not in pattern.name:
        _warn_of_folders(pattern, entries, files)
    for folder in [] if files else _sorted(entries, "folder"):
        if _PARTITION.match(folder.basename):
            files += _files_below(folder)
        elif not _MARKER.match(folder.basename):
            files += folder_files(folder)
    if not files and not indexes:
        raise not_found("No files match the pattern", pattern)
    # A pattern that matches only indexes is meant for `index=`.
    return files or indexes


def matches(pattern: NamedFile, *, as_tensorflow: bool = False) -> dict[NamedFile, Kind]:
    """Return what a pattern matches. Unlike the globs of Python and fsspec, it hides no failure.

    Unless `as_tensorflow`, wildcards match no leading dot and no folder of unfinished work, and a
    name that exists is not a pattern.
    """

    @functools.cache
    def children(folder: NamedFile) -> Entries:
        try:
            return folder.children()
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except PermissionError as error:
            if folder == root:
                raise
            warnings.warn(f"{pattern}: passed over a folder: {error}", stacklevel=1)
            return {}

    def select(folder: NamedFile, part: str) -> Entries:
        entries = children(folder)
        if not as_tensorflow:
            if literal := {one: entries[one] for one in entries if one.basename == part}:
                return literal
            if not part.startswith("."):
                entries = {one: entries[one] for one in entries if not _is_hidden(one.basename)}
        return {one: kind for one, kind in entries.items() if fits(one.basename, part)}

    def walk(folder: NamedFile, part: str, *rest: str) -> Iterator[tuple[NamedFile, Kind]]:
        if part == "**" and not as_tensorflow:
            yield from walk(folder, *(rest or ["*"]))
            part, rest = "*", (part, *rest)
        if WILDCARD.search(part):
            for entry, kind in select(folder, part).items():
                if not rest:
                    yield entry, kind
                elif kind == "folder":
                    yield from walk(entry, *rest)
        elif rest:
            yield from walk(folder.child(part), *rest)
        elif (kind := folder.child(part).kind()) != "missing":
            yield folder.child(part), kind

    path = pattern.path
    wildcard = WILDCARD.search(path)
    fixed = path.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    root = pattern.at(path[:fixed])
    return dict(walk(root, *path[fixed:].split("/")))


def report_missing_shards(
    files: Iterable[NamedFile], pattern: str, report: Callable[[Damage], object]
) -> None:
    """Report each `-of-N` set that lacks a shard whose name `pattern` would have matched."""
    sets: dict[tuple[str, str], dict[str, list[re.Match[str]]]] = {}
    for file in files:
        if shard := _SHARD.fullmatch(file.basename):
            folders = sets.setdefault((shard["prefix"], shard["rest"]), {})
            folders.setdefault(str(file).rpartition(file.basename)[0], []).append(shard)
    for folders in sets.values():
        # One set may be spread over several folders. If a number repeats, each has its own.
        together = [shard for shards in folders.values() for shard in shards]
        spread = len({shard["number"] for shard in together}) == len(together)
        for folder, shards in [(min(folders), together)] if spread else folders.items():
            absent = (name for name in _absent_names(shards) if fits(name, pattern))
            if names := list(itertools.islice(absent, _SHARDS_NAMED + 1)):
                listed = ", ".join(names[:_SHARDS_NAMED]) + ", ..." * (len(names) > _SHARDS_NAMED)
                reason = f"a set of {shards[0]['count']} shards is missing {listed}"
                report(Damage(folder + names[0], 0, 0, reason))


def fits(name: str, pattern: str) -> bool:
    # Shells and TensorFlow negate a set of characters with either mark.
    return fnmatchcase(name, pattern.replace("[^", "[!"))


def not_found(reason: str, file: File) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, reason, str(file))


def _files_below(folder: NamedFile) -> list[NamedFile]:
    entries = folder.children()
    files = list(filter(_may_hold_records, _sorted(entries, "file")))
    if not files and (partitions := _partitions(entries)):
        return [file for partition in partitions for file in _files_below(partition)]
    # A partition with no files is no error, as the folder that was named would be.
    if files or _PARTITION.match(folder.basename):
        _warn_of_folders(folder, entries, files)
    if any(entry.basename == "dataset_info.json" for entry in entries):
        _warn_of_splits(folder, files)
    return files


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == _UNFINISHED


def _partitions(entries: Entries) -> list[NamedFile]:
    return [folder for folder in _sorted(entries, "folder") if _PARTITION.match(folder.basename)]


def _may_hold_records(file: NamedFile) -> bool:
    """When in doubt, say yes: a damaged shard must be reported, not passed over."""
    name = file.basename
    if name.startswith(".") or name.endswith(_INDEX_SUFFIXES):
        return False
    if _NAMED_AS_RECORDS.search(name):
        return True
    if not file.is_seekable():
        return False
    if not (head := file.read_range(0, CONTENT_SAMPLE_SIZE)):
        return not _MARKER.match(name)
    found = identify_content(head)
    return found is None or found.may_stand_for_records


def _absent_names(shards: Sequence[re.Match[str]]) -> Iterator[str]:
    present = {int(shard["number"]) for shard in shards}
    prefix, rest, count = shards[0]["prefix"], shards[0]["rest"], int(shards[0]["count"])
    width = min(len(shard["number"]) for shard in shards)
    # Some writers count from 1.
    first = int(count in present)
    absent = (number for number in range(first, first + count) if number not in present)
    return (f"{prefix}{number:0{width}d}{rest}" for number in absent)


def _warn_of_folders(source: NamedFile, entries: Entries, files: Sequence[NamedFile]) -> None:
    """Warn of folders that are passed over, if they are partitions or the files hold nothing."""
    names = [folder.basename for folder in _sorted(entries, "folder")]
    if partitions := list(filter(_PARTITION.match, names)):
        passed_over = f"partition folders such as {partitions[0]}"
    elif (others := [name for name in names if name[0] not in "._"]) and all(map(_is_empty, files)):
        passed_over = f"folders such as {others[0]}"
    else:
        return
    warnings.warn(
        f"{source}: only the files are read, and not {passed_over}; "
        "a pattern that ends in /** reads both",
        stacklevel=1,
    )


def _is_empty(file: NamedFile) -> bool:
    return file.is_seekable() and not file.read_range(0, 1)


def _warn_of_splits(folder: NamedFile, files: Iterable[NamedFile]) -> None:
    shards = (_TFDS_SHARD.fullmatch(file.basename) for file in files)
    if len(splits := sorted({shard["split"] for shard in shards if shard})) > 1:
        warnings.warn(
            f"{folder} is a TFDS data set, and its splits {', '.join(splits)} are read together; "
            f"choose one with tfrio.tfds.load, or with a pattern such as *-{splits[-1]}.tfrecord*",
            stacklevel=1,
        )


def _sorted(entries: Entries, kind: Kind) -> list[NamedFile]:
    return sorted((file for file in entries if entries[file] == kind), key=lambda file: file.name)
