"""Finding a version's folder, and the shards that its dataset_info.json lists."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from tfrio._errors import parse_error
from tfrio._storage import NamedFile, as_file
from tfrio.tfds._json import field, integer, lookup, parse_object, reading, typed

INFO = "dataset_info.json"
FEATURES = "features.json"

_VERSION = re.compile(r"([0-9]+)\.([0-9]+)\.([0-9]+)")
# Hidden folders, and those in which TFDS is still preparing a version.
_PASSED_OVER = re.compile(r"^\.|^incomplete\.|\.incomplete")
_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_OTHER_FORMATS = {"array_record": "ArrayRecord", "parquet": "Parquet", "riegeli": "Riegeli"}
_LONGEST_NAME = 255
_MOST_SHARDS = 2**18
_MOST_RECORDS = 2**50


class Split(NamedTuple):
    template: str
    shard_lengths: list[int]


class Folder(NamedTuple):
    """A version's folder, and what its dataset_info.json says."""

    root: NamedFile
    name: str
    version: str
    splits: dict[str, Split]

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(split.shard_lengths) for name, split in self.splits.items()}

    def shard(self, split: str, number: int) -> NamedFile:
        template, lengths = self.splits[split]
        width = max(5, len(str(len(lengths))))
        index, count = f"{number:0{width}}", f"{len(lengths):0{width}}"
        variables = {
            "{DATASET}": self.name,
            "{SPLIT}": split,
            "{FILEFORMAT}": "tfrecord",
            "{SHARD_INDEX}": index,
            "{NUM_SHARDS}": count,
            "{SHARD_X_OF_Y}": f"{index}-of-{count}",
        }
        name = re.sub(r"{\w+}", lambda match: variables.get(match[0], match[0]), template)
        if "{" in name:
            reason = f"filepathTemplate {template!r} has an unknown variable"
            raise parse_error(reason, str(self.root.child(INFO)))
        return self.file(name, named_in=INFO)

    def file(self, name: str, named_in: str) -> NamedFile:
        """Return a file that the metadata names, which must be inside the folder."""
        # A server decodes "%2e", and fsspec takes what follows "::" for another URL.
        path = name if self.root.is_local else unquote(name).replace("::", "\0")
        if "\0" in path or {"", ".."} & set(re.split(r"[/\\]", path)):
            reason = f"the file name {name!r} leads out of the folder"
            raise parse_error(reason, str(self.root.child(named_in)))
        return self.root.child(name)


def open_folder(path: str | os.PathLike[str], storage_options: Mapping[str, Any] | None) -> Folder:
    given = as_file(path, storage_options)
    if not isinstance(given, NamedFile):
        raise TypeError(f"folder must be a path or a URL, not {path!r}")
    found = list(find_versions(given))
    if not found:
        reason = f"No TFDS data set: there is no {INFO} in this folder or in a version's below it"
        raise FileNotFoundError(errno.ENOENT, reason, str(given))
    if len(found) > 1:
        choices = ", ".join(sorted(map(str, found)))
        raise ValueError(f"{given} holds several configs or data sets; choose one of {choices}")
    with reading(found[0].child(INFO)) as content:
        info = parse_object(content)
        _check_format(info)
        entries = [typed(entry, dict, "a split") for entry in field(info, "splits", list)]
        if sum(1 + len(field(entry, "shardLengths", list)) for entry in entries) > _MOST_SHARDS:
            raise ValueError(f"it lists more than the limit of {_MOST_SHARDS} splits and shards")
        splits = dict(map(_split, entries))
        if len(splits) < len(entries):
            raise ValueError("two splits have the same name")
        return Folder(found[0], _name(info), field(info, "version", str), splits)


def find_versions(folder: NamedFile, depth: int = 2) -> Iterator[NamedFile]:
    """Yield the folder if it is a version's, and else the latest version of each config in it."""
    if folder.child(INFO).exists():
        yield folder
    elif folder.kind() == "folder":
        versions = []
        for child, kind in folder.children().items():
            if kind != "folder" or _PASSED_OVER.search(child.basename):
                continue
            if number := _VERSION.fullmatch(child.basename):
                versions.append((tuple(map(int, number.groups())), child))
            elif depth:
                yield from find_versions(child, depth - 1)
        versions.sort(key=lambda pair: pair[0], reverse=True)
        if latest := next((child for _, child in versions if child.child(INFO).exists()), None):
            yield latest


def _check_format(info: dict[str, Any]) -> None:
    stored = field(info, "fileFormat", str) or "tfrecord"
    if "tfrecord" not in [stored, *field(info, "alternativeFileFormats", list)]:
        raise ValueError(
            f"the data set is stored as {_OTHER_FORMATS.get(stored, 'another format')} (fileFormat "
            f"{stored[:50]!r}), and tfrio reads only TFRecord; prepare it with "
            "file_format='tfrecord'"
        )


def _split(entry: dict[str, Any]) -> tuple[str, Split]:
    name = _name(entry)
    template = field(entry, "filepathTemplate", str) or _DEFAULT_TEMPLATE
    lengths = [integer(n, "a shard's length") for n in field(entry, "shardLengths", list)]
    if not lengths and integer(lookup(entry, "numShards") or 0, "numShards"):
        raise ValueError(f"split {name!r} has no shardLengths; read its shards with tfrio.Source")
    if sum(lengths) > _MOST_RECORDS:
        raise ValueError(f"split {name!r} has more than the limit of {_MOST_RECORDS} records")
    if len(template) > _LONGEST_NAME or (len(lengths) > 1 and "{SHARD_" not in template):
        raise ValueError(f"the filepathTemplate of {name!r} must be short, and number the shards")
    return name, Split(template, lengths)


def _name(message: dict[str, Any]) -> str:
    name = field(message, "name", str)
    if not 0 < len(name) <= _LONGEST_NAME:
        raise ValueError(f"a name must have 1 to {_LONGEST_NAME} characters, not {len(name)}")
    return name
