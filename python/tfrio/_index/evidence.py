"""What shows that a file has lost records. A cut between two records leaves a valid file."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tfrio._compression import Segment, compression_of
from tfrio._errors import ParseError
from tfrio._index import sidecar, text_index
from tfrio._storage import INDEX_SUFFIX, File, TfdsFolder

_FILES_WORTH_A_LISTING = 32
_NUMBER = re.compile(r"\d+")
_EXTENSION = re.compile(r"\.[A-Za-z]+$")
_COMPRESSED_NAME = re.compile(r"\.(gz|gzip|zz|zlib)$")
_SHARD_NUMBER = re.compile(r"(\d{5,})(-of-\d+)?\D*$")


@dataclass(frozen=True)
class Evidence:
    """What a TFDS folder's metadata and the other files of a set say of each file."""

    # Of records, by each file's address.
    counts: Mapping[str | None, int] = field(default_factory=dict)
    # A few files of each folder and kind of name, whose compression an empty one should share.
    namesakes: Mapping[tuple[str, str], Sequence[File]] = field(default_factory=dict)
    # Local folders in which looking for each file's index would find none.
    unindexed_folders: frozenset[str] = frozenset()

    @classmethod
    def gather(cls, files: Iterable[File]) -> Evidence:
        folders = defaultdict(list)
        for file in files:
            if file.is_local or file.address:
                folders[_folder_of(file.name)].append(file)
        counts, namesakes = dict[str | None, int](), {}
        for neighbours in folders.values():
            counts.update(_tfds_counts(neighbours))
            if len(neighbours) > 1:
                namesakes.update(_namesakes(neighbours))
        unindexed = (
            name
            for name, neighbours in folders.items()
            if len(neighbours) >= _FILES_WORTH_A_LISTING
            and neighbours[0].is_local
            and _has_no_indexes(name)
        )
        return cls(counts, namesakes, frozenset(unindexed))

    def about(self, files: Sequence[File]) -> Evidence:
        """Keep only what concerns `files`, which may be pickled apart from a great many others."""
        addresses = (file.address for file in files) if self.counts else ()
        kinds = map(_folder_and_kind, files) if self.namesakes else ()
        return Evidence(
            {address: self.counts[address] for address in addresses if address in self.counts},
            {kind: self.namesakes[kind] for kind in kinds if kind in self.namesakes},
            self.unindexed_folders,
        )

    def count_of(self, file: File) -> int | None:
        return self.counts.get(file.address) if self.counts else None

    def added_to(self, segment: Segment, file: File, index: IndexBeside | None) -> Segment:
        """Return a file's segment with what the core is to check when it reaches the end."""
        size, reason = 0, ""
        if index and _folder_of(file.name) not in self.unindexed_folders:
            size, reason = index.stated_size(segment)
        if segment.is_empty and not size and self._is_meant_to_be_compressed(file):
            size, reason = 1, "the file is empty, which a compressed file never is: it was cut"
        count = self.count_of(file)
        if not size and count is None:
            return segment
        return segment._replace(stated=(count, size, reason))

    def _is_meant_to_be_compressed(self, file: File) -> bool:
        others = self.namesakes.get(_folder_and_kind(file), ())
        compressions = [compression_of(one) for one in others if one.is_seekable() and one.size()]
        return all(compressions) if compressions else bool(_COMPRESSED_NAME.search(file.basename))


class IndexBeside:
    """A file's index, for a reader in order. That needs none, so an unreadable one is ignored."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._sidecar: bytes | None = None

    def sidecar(self) -> bytes:
        """Return the bytes of the sidecar, which are read once, or b"" if there is none."""
        if self._sidecar is None:
            self._sidecar = b""
            with contextlib.suppress(OSError):
                if index := sidecar.beside(self._file).found():
                    self._sidecar = sidecar.read(index)
        return self._sidecar

    def stated_size(self, segment: Segment) -> tuple[int, str]:
        """Return the size of the content that was indexed or 0, and what a smaller size means."""
        with contextlib.suppress(OSError, ValueError, KeyError):
            if (segment.compressed or segment.is_empty) and self.sidecar():
                arrays = sidecar.unpack(self.sidecar(), sidecar.RECORDS, None, ["block_sizes"])
                return max(int(arrays["block_sizes"].sum()), 0), _cut(sidecar.beside(self._file))
            if not segment.compressed and (index := self._file.sibling(INDEX_SUFFIX).found()):
                return text_index.size_covered(index), _cut(index)
        return 0, ""


def _cut(index: File) -> str:
    return (
        "the file ends before its index does: it was cut, or else the index is stale and does not "
        f"fit it. To read what is there, delete {index}"
    )


def _folder_of(name: str) -> str:
    path = name.partition("?")[0] if "://" in name else name
    return path[: path.rfind("/") + 1]


def _has_no_indexes(folder: str) -> bool:
    try:
        return not any(name.endswith(INDEX_SUFFIX) for name in os.listdir(folder or os.curdir))
    except OSError:
        return False


def _namesakes(neighbours: Sequence[File]) -> dict[tuple[str, str], list[File]]:
    kinds = defaultdict(list)
    for file in neighbours:
        kinds[_kind_of_name(file)].append(file)
    return {
        _folder_and_kind(alike[0]): [alike[0], alike[len(alike) // 2], alike[-1]]
        for alike in kinds.values()
        if len(alike) > 1
    }


def _folder_and_kind(file: File) -> tuple[str, str]:
    return _folder_of(file.address or ""), _kind_of_name(file)


def _kind_of_name(file: File) -> str:
    name = file.basename
    extension = _EXTENSION.search(name)
    return extension[0] if extension else _NUMBER.sub("0", name)


def _tfds_counts(neighbours: Sequence[File]) -> Iterator[tuple[str | None, int]]:
    # On a remote store, only TFDS's usual names are worth a request for the metadata.
    first = neighbours[0]
    if not first.is_local and ".tfrecord-" not in first.basename:
        return
    if not (folder := TfdsFolder.find(first.parent, look_below=False)):
        return
    with contextlib.suppress(ParseError):
        for file in neighbours:
            name = file.basename
            found = _SHARD_NUMBER.search(name)
            number = int(found[1]) if found else 0
            for split, (_, lengths) in folder.splits.items():
                if number < len(lengths) and folder.shard(split, number).basename == name:
                    yield file.address, lengths[number]
                    break
