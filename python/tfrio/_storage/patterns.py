"""Matching names in any file system against a pattern."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from tfrio._storage.files import Entries, Kind, NamedFile

WILDCARD = re.compile(r"[*?[]")
# Hadoop and Spark keep the files of unfinished attempts in the first. Only root may list the other.
_HIDDEN_FOLDERS = ("_temporary", "lost+found")
# Beam keeps its unfinished files in folders of the second kind.
_HIDDEN_PREFIXES = (".", "beam-temp-")


def matches(pattern: NamedFile, *, as_tensorflow: bool = False) -> dict[NamedFile, Kind]:
    """Return what a pattern matches. Unlike the globs of Python and fsspec, it hides no failure.

    Unless `as_tensorflow`, wildcards match nothing hidden, and a name that exists is not a pattern.
    """

    @functools.cache
    def children(folder: NamedFile) -> Entries:
        try:
            return folder.children()
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def select(folder: NamedFile, part: str) -> Entries:
        entries = children(folder)
        if not as_tensorflow:
            if literal := {one: entries[one] for one in entries if one.basename == part}:
                return literal
            if not part.startswith(_HIDDEN_PREFIXES):
                entries = {one: entries[one] for one in entries if not is_hidden(one.basename)}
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
    parts = map(pattern.unescaped, path[fixed:].split("/"))
    return dict(walk(pattern.at(path[:fixed]), *parts))


def fits(name: str, pattern: str) -> bool:
    # Shells and TensorFlow negate a set of characters with either mark.
    return fnmatchcase(name, pattern.replace("[^", "[!"))


def is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_PREFIXES) or name in _HIDDEN_FOLDERS
