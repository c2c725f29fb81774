"""The folders of TensorFlow Datasets: finding a version, and the shards that its metadata lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

from tfrio._errors import ParseError, parse_error
from tfrio._proto_json import field, integer, lookup, parse_object, typed
from tfrio._storage.files import NamedFile, not_found

INFO = "dataset_info.json"
VERSION = re.compile(r"([0-9]+)\.([0-9]+)\.([0-9]+)")
# Hidden folders, and those in which TFDS is still preparing a version.
_PASSED_OVER = re.compile(r"^\.|^incomplete\.|\.incomplete")
# As in tensorflow_datasets/name/config/1.0.0.
_LEVELS_ABOVE_VERSION = 3
_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_OTHER_FORMATS = {"array_record": "ArrayRecord", "parquet": "Parquet", "riegeli": "Riegeli"}
_MOST_METADATA_BYTES = 16 << 20
_LONGEST_NAME = 255
_MOST_SHARDS = 2**18
_MOST_RECORDS = 2**50


class TfdsSplit(NamedTuple):
    template: str
    shard_lengths: list[int]


class TfdsFolder(NamedTuple):
    """A version's folder, and what its dataset_info.json says."""

    root: NamedFile
    name: str
    version: str
    splits: dict[str, TfdsSplit]

    @classmethod
    def at(cls, folder: NamedFile) -> TfdsFolder:
        """Open a version's folder, or the latest version in a folder above it."""
        found = list(_versions(folder))
        if not found:
            reason = f"there is no {INFO} in this folder or in a version's below it"
            raise not_found(f"No TFDS data set: {reason}", folder)
        return _read(_only_one(folder, found))

    @classmethod
    def find(cls, folder: NamedFile, *, look_below: bool) -> TfdsFolder | None:
        """As `at`, for a folder that may be of any kind."""
        try:
            found = list(_versions(folder, _LEVELS_ABOVE_VERSION if look_below else 0))
            return _read(_only_one(folder, found)) if found else None
        # Hugging Face's folders have a dataset_info.json too, and a store may refuse any guess.
        except (ParseError, PermissionError):
            return None

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(split.shard_lengths) for name, split in self.splits.items()}

    def shards(self, split: str) -> dict[NamedFile, int]:
        """Return a split's shards, with the number of records in each."""
        lengths = self.splits[split].shard_lengths
        return {self.shard(split, number): length for number, length in enumerate(lengths)}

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


@contextmanager
def reading_metadata(file: NamedFile) -> Iterator[bytes]:
    """Give a file's content. A ValueError within becomes a ParseError that names the file."""
    content = file.read_range(0, _MOST_METADATA_BYTES + 1)
    try:
        if len(content) > _MOST_METADATA_BYTES:
            raise ValueError(
                f"it is over the limit of {_MOST_METADATA_BYTES >> 20} MiB for metadata"
            )
        yield content
    except ValueError as error:
        raise parse_error(str(error), str(file)) from None


def _only_one(folder: NamedFile, versions: list[NamedFile]) -> NamedFile:
    if len(versions) > 1:
        choices = ", ".join(sorted(map(str, versions)))
        raise ValueError(f"{folder} holds several configs or data sets; choose one of {choices}")
    return versions[0]


def _read(root: NamedFile) -> TfdsFolder:
    with reading_metadata(root.child(INFO)) as content:
        info = parse_object(content)
        _check_format(info)
        entries = [typed(entry, dict, "a split") for entry in field(info, "splits", list)]
        if sum(1 + len(field(entry, "shardLengths", list)) for entry in entries) > _MOST_SHARDS:
            raise ValueError(f"it lists more than the limit of {_MOST_SHARDS} splits and shards")
        splits = dict(map(_split, entries))
        if len(splits) < len(entries):
            raise ValueError("two splits have the same name")
        return TfdsFolder(root, _name(info), field(info, "version", str), splits)


def _versions(folder: NamedFile, depth: int = _LEVELS_ABOVE_VERSION) -> Iterator[NamedFile]:
    """Yield the folder if it is a version's, and else the latest version of each config in it."""
    if folder.child(INFO).exists():
        yield folder
    elif depth and folder.kind() == "folder":
        versions = []
        for child, kind in folder.children().items():
            if kind != "folder" or _PASSED_OVER.search(child.basename):
                continue
            if number := VERSION.fullmatch(child.basename):
                versions.append((tuple(map(int, number.groups())), child))
            elif depth > 1:
                yield from _versions(child, depth - 1)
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


def _split(entry: dict[str, Any]) -> tuple[str, TfdsSplit]:
    name = _name(entry)
    template = field(entry, "filepathTemplate", str) or _DEFAULT_TEMPLATE
    lengths = [integer(n, "a shard's length") for n in field(entry, "shardLengths", list)]
    if not lengths and integer(lookup(entry, "numShards") or 0, "numShards"):
        raise ValueError(f"split {name!r} has no shardLengths; read its shards with tfrio.Source")
    if sum(lengths) > _MOST_RECORDS:
        raise ValueError(f"split {name!r} has more than the limit of {_MOST_RECORDS} records")
    if len(template) > _LONGEST_NAME or (len(lengths) > 1 and "{SHARD_" not in template):
        raise ValueError(f"the filepathTemplate of {name!r} must be short, and number the shards")
    return name, TfdsSplit(template, lengths)


def _name(message: dict[str, Any]) -> str:
    name = field(message, "name", str)
    if not 0 < len(name) <= _LONGEST_NAME:
        raise ValueError(f"a name must have 1 to {_LONGEST_NAME} characters, not {len(name)}")
    return name
