"""What the files that writers make are called, and what their names say about them."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfrio._compression import Options, TFRecordOptions, as_options
from tfrio._storage import (
    INDEX_SUFFIX,
    NamedFile,
    Path,
    Transaction,
    named_file,
    shard_suffix,
    split_sharded,
)
from tfrio._write.record_file import index_of
from tfrio._write.shards import Shard

_COMPRESSION_OF_EXTENSION = {"gz": "GZIP", "gzip": "GZIP", "zz": "ZLIB", "zlib": "ZLIB"}


def options_for(name: str, options: Options) -> TFRecordOptions:
    """Return `options`, with the compression that ends `name` unless they state one."""
    settings = as_options(options)
    if settings.compression_type is not None or "." not in name:
        return settings
    named = _COMPRESSION_OF_EXTENSION.get(name.rpartition(".")[2].lower())
    return dataclasses.replace(settings, compression_type=named)


class ShardNames:
    """The names `prefix-00000-of-0000N`, each followed by `extension`."""

    def __init__(self, prefix: NamedFile, extension: str = "") -> None:
        self.prefix, self.extension = prefix, extension
        # The working directory may change before the shards are published.
        self._anchor = prefix.at(str(prefix.address)) if prefix.is_local else prefix

    @classmethod
    def parse(
        cls, prefix: Path, shards: int | None, storage_options: Mapping[str, Any] | None
    ) -> tuple[ShardNames, int | None]:
        """Take a prefix such as `train` or `train@4.gz`, and return the number of shards too."""
        file, extension = named_file(prefix, storage_options, "prefix"), ""
        if named := split_sharded(file.path):
            if shards not in (None, named[1]):
                raise ValueError(f"{file} names {named[1]} shards, but shards is {shards}")
            path, shards, extension = named
            file = file.at(path)
        if file.name.endswith("/") or file.basename in ("", ".", ".."):
            raise ValueError(f"prefix must end in a file name, as in 'data/train': {str(file)!r}")
        return cls(file, extension), shards

    def options(self, given: Options) -> TFRecordOptions:
        """Return `given`, with the compression of a prefix such as `train.gz` or `train@4.gz`."""
        return options_for(self.extension or self.prefix.basename, given)

    def paths(self, count: int) -> list[str]:
        return [self.prefix.sibling(self._suffix(number, count)).name for number in range(count)]

    def transaction(self) -> Transaction:
        """Return one whose files will be as private as the shards that they replace."""
        earlier = self._existing(indexes=False) if self._anchor.is_local else []
        return Transaction(self._anchor.sibling(f"-shards{self.extension}"), like=earlier)

    def destinations(
        self, shards: Sequence[Shard], options: TFRecordOptions
    ) -> dict[NamedFile, NamedFile]:
        """Say where the staged files of a whole set belong."""
        files = {}
        for number, shard in enumerate(shards):
            destination = self._anchor.sibling(self._suffix(number, len(shards)))
            if shard.index_file:
                files[shard.index_file] = index_of(destination, options)
            files[shard.file] = destination
        return files

    def earlier(self) -> list[NamedFile]:
        """Return the shards that have these names, whatever their count, and their indexes."""
        return self._existing(indexes=True)

    def _suffix(self, number: int, count: int) -> str:
        return shard_suffix(number, count) + self.extension

    def _existing(self, indexes: bool) -> list[NamedFile]:
        shard = rf"{re.escape(self._anchor.basename)}-\d{{5,}}-of-\d{{5,}}"
        shard, index = shard + re.escape(self.extension), re.escape(INDEX_SUFFIX)
        pattern = re.compile(rf"{shard}({index})?|\.{shard}\.\w+{index}" if indexes else shard)
        try:
            entries = self._anchor.parent.children().items()
        except FileNotFoundError:
            return []
        return [
            file for file, kind in entries if kind != "folder" and pattern.fullmatch(file.basename)
        ]
