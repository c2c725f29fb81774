"""The version's folder that `write` makes or adds to, and its dataset_info.json."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from tfrio._proto_json import field, parse_object
from tfrio._schema import Features, as_specs, flatten
from tfrio._storage import (
    NamedFile,
    TfdsFolder,
    TfdsSplit,
    Transaction,
    open_output,
    reading_metadata,
)
from tfrio._write import Shard, ShardNames
from tfrio.tfds._description import Description
from tfrio.tfds._features import Json
from tfrio.tfds._info import Info, info_of, schema_of

INFO = "dataset_info.json"
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_NAME = re.compile(r"[a-zA-Z]\w{0,99}", re.ASCII)
_SPLIT = re.compile(r"(?!all$)(?=.*[^_-])[\w-]{1,100}", re.ASCII)
_VERSION = re.compile(r"\.".join([r"(0|[1-9]\d*)"] * 3), re.ASCII)
_METADATA = re.compile(r"dataset_info\.json|features\.json|.*\.labels\.txt", re.DOTALL)
# A record's length and its two checksums, which TFDS does not count.
_FRAMING_BYTES = 16


class OutputFolder:
    """The new `splits` replace those of the same names. Any others stay, with their features."""

    def __init__(
        self, folder: NamedFile, name: str | None, version: str, splits: list[str]
    ) -> None:
        _check("version", version, _VERSION, "three numbers, such as '1.0.0'")
        if not splits:
            raise ValueError("splits is empty: name at least one to write")
        for split in splits:
            _check("a split's name", split, _SPLIT, "letters, digits, '_' and '-', and not 'all'")
        if name is not None:
            _check("name", name, _NAME, "a letter, and then letters, digits and '_'")
        # The working directory may change before the splits are published.
        folder = folder.at(os.path.abspath(folder.path)) if folder.is_local else folder
        if folder.child(INFO).exists():
            raise ValueError(f"{folder} is a version's folder; give the one above it")
        self._root, self._splits = folder.child(version), splits
        self._name = name or self._default_name(folder)
        # The content of dataset_info.json, once `publish` has taken the old splits out of it.
        self._withdrawn: Json | None = None

    def transaction(self) -> Transaction:
        """Stage the files beside the version's folder, so that a failure leaves no empty one."""
        info = self._root.child(INFO)
        return Transaction(self._root, like=[info] if info.is_local and info.exists() else [])

    def kept_labels(self, features: Features) -> dict[str, list[str]] | None:
        """Return the class names that the splits that stay have for these features."""
        if not (kept := self._kept()):
            return None
        return {path: kept.labels[path] for path in as_specs(features) if path in kept.labels}

    def check(self, description: Description) -> None:
        """Refuse metadata under which the splits that stay would be misread."""
        description.files()
        if not (kept := self._kept()):
            return
        theirs, ours = flatten(kept.features), flatten(schema_of(description.tree))
        pairs: dict[str, tuple[object, object]] = {"the name": (kept.name, self._name)}
        for path in theirs | ours:
            pairs[f"the spec of {path!r}"] = theirs.get(path), ours.get(path)
            pairs[f"the labels of {path!r}"] = kept.labels.get(path), description.labels.get(path)
        for what, (old, new) in pairs.items():
            if old != new:
                raise ValueError(
                    f"{what} in {self._root} is {old!r:.200}, not {new!r:.200}; write all of its "
                    f"splits, {list(kept.splits)}, again or choose another version"
                )

    def publish(
        self, transaction: Transaction, staged: dict[str, list[Shard]], description: Description
    ) -> None:
        # Another job may have added a split while these were being made.
        earlier = self._read_info()
        self.check(description)
        is_addition = self._kept() is not None
        metadata = {} if is_addition else description.files()
        # This file arrives last, so that it never lists a shard that is not there.
        metadata[INFO] = _encoded(self._new_info(earlier if is_addition else {}, staged))
        files = self._destinations(staged)
        for number, (name, content) in enumerate(metadata.items()):
            files[transaction.write(f"metadata-{number}", content)] = self._root.child(name)

        def make_room() -> list[NamedFile]:
            if self._read_info() != earlier:
                raise BlockingIOError(f"another writer changed {self._root}; pass resume=True")
            self._root.make_folder()
            shards = self._replaced_shards()
            if not is_addition:
                return self._metadata_files() + shards
            # Were the file set aside, a kill would lose the splits that stay.
            self._withdrawn = earlier
            self._write_info(self._without_new_splits(earlier))
            return shards

        transaction.commit(files, make_room)

    @contextlib.contextmanager
    def restoring_info(self) -> Iterator[None]:
        """If `publish` fails, list the earlier splits again once their shards are back."""
        try:
            yield
        except BaseException:
            earlier = self._withdrawn
            if earlier and self._read_info() in ({}, self._without_new_splits(earlier)):
                self._write_info(earlier)
            raise

    def info(self) -> Info:
        return info_of(TfdsFolder.at(self._root))

    def _default_name(self, folder: NamedFile) -> str:
        if existing := self._existing():
            return existing.name
        name = re.sub(r"[-. ]", "_", folder.path.rstrip("/").rpartition("/")[2])
        if not _NAME.fullmatch(name):
            raise ValueError(f"TFDS cannot name a data set {name!r}, after its folder; pass name=")
        return name

    def _existing(self) -> TfdsFolder | None:
        return TfdsFolder.at(self._root) if self._root.child(INFO).exists() else None

    def _kept(self) -> Info | None:
        """Describe the folder, if any of its splits will stay."""
        existing = self._existing()
        return info_of(existing) if existing and existing.splits.keys() - self._splits else None

    def _read_info(self) -> Json:
        if not (file := self._root.child(INFO)).exists():
            return {}
        with reading_metadata(file) as content:
            return parse_object(content)

    def _write_info(self, info: Json) -> None:
        with open_output(self._root.child(INFO), atomic=True) as output:
            output.write(_encoded(info))

    def _without_new_splits(self, info: Json) -> Json:
        return info | {"splits": [one for one in info["splits"] if one["name"] not in self._splits]}

    def _new_info(self, earlier: Json, staged: dict[str, list[Shard]]) -> Json:
        entries = {entry["name"]: entry for entry in field(earlier, "splits", list)}
        for split, shards in staged.items():
            entries[split] = {
                "name": split,
                "shardLengths": [str(shard.records) for shard in shards],
                "numBytes": str(sum(one.size - _FRAMING_BYTES * one.records for one in shards)),
                "filepathTemplate": _TEMPLATE,
            }
        info = earlier | {
            "name": self._name,
            "version": self._root.basename,
            "fileFormat": "tfrecord",
            "splits": list(entries.values()),
        }
        # The new splits have no copies in other formats.
        for key in ("alternativeFileFormats", "alternative_file_formats", "file_format"):
            info.pop(key, None)
        return info

    def _destinations(self, staged: dict[str, list[Shard]]) -> dict[NamedFile, NamedFile]:
        splits = {
            split: TfdsSplit(_TEMPLATE, [shard.records for shard in shards])
            for split, shards in staged.items()
        }
        folder = TfdsFolder(self._root, self._name, self._root.basename, splits)
        return {
            shard.file: folder.shard(split, number)
            for split, shards in staged.items()
            for number, shard in enumerate(shards)
        }

    def _metadata_files(self) -> list[NamedFile]:
        """Return those that exist, with dataset_info.json as the first to go."""
        files = self._root.children() if self._root.kind() == "folder" else {}
        found = [file for file in files if _METADATA.fullmatch(file.basename)]
        return sorted(found, key=lambda file: file.basename != INFO)

    def _replaced_shards(self) -> list[NamedFile]:
        """Return those that the metadata lists, and any that have the new names."""
        existing, files = self._existing(), []
        for split in self._splits:
            if existing and split in existing.splits:
                files += [file for file in existing.shards(split) if file.exists()]
            files += ShardNames(self._root.child(f"{self._name}-{split}.tfrecord")).earlier()
        return list({file.address: file for file in files}.values())


def _encoded(info: Json) -> bytes:
    return f"{json.dumps(info, indent=2)}\n".encode()


def _check(what: str, value: Any, pattern: re.Pattern[str], rule: str) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {value!r}")
    if not pattern.fullmatch(value):
        raise ValueError(f"{what} must be {rule}, not {value!r}")
