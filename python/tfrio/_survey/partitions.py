"""The columns that Hive-style folders, such as `day=1`, stand for."""

from __future__ import annotations

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias
from urllib.parse import unquote

from tfrio._index import FileSet
from tfrio._storage import File, Paths, as_file
from tfrio._survey.survey import survey_files

PartitionValues: TypeAlias = "dict[str, int | str | None]"

_PARTITION = re.compile(r"([^._=][^=]*)=(.*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"
# Only what int64 gives back digit for digit, so 007 is text.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_RECORDS_SAMPLED = 64


@dataclass(frozen=True)
class Partitions:
    """Only the folders below the path that the user named count, as in Spark."""

    # "int64" or "string", by column.
    dtypes: Mapping[str, str] = field(default_factory=dict)
    # How many parts of a file's address that path has.
    depth: int = 0

    @classmethod
    def find(cls, paths: Paths, files: Sequence[File]) -> Partitions:
        """Return the partitions of the `files` that `paths` stood for."""
        if not any("=" in file.name for file in files):
            return cls()
        named = paths if isinstance(paths, list | tuple | set) else [paths]
        roots = [as_file(path) for path in named if isinstance(path, str | bytes | os.PathLike)]
        depth = len(os.path.commonprefix([_parts(file) for file in (*roots, *files)]))  # noqa: RUF071
        texts: defaultdict[str, set[str]] = defaultdict(set)
        for file in files:
            for name, text in _folder_texts(file, depth).items():
                texts[name].add(text)
        dtypes = {
            name: "int64" if all(map(_INTEGER.fullmatch, found - {_NULL})) else "string"
            for name, found in texts.items()
        }
        return cls(dtypes, depth)

    def __bool__(self) -> bool:
        return bool(self.dtypes)

    def without(self, names: Container[str]) -> Partitions:
        return replace(
            self, dtypes={n: dtype for n, dtype in self.dtypes.items() if n not in names}
        )

    def among(self, names: Container[str]) -> Partitions:
        return self.without({name for name in self.dtypes if name not in names})

    def not_stored_in(self, files: FileSet) -> Partitions:
        """Leave out the columns that the records hold themselves."""
        if not self:
            return self
        survey = survey_files(files, _RECORDS_SAMPLED)
        return self.without({*survey.features, *survey.feature_lists})

    def values_of(self, file: File) -> PartitionValues:
        texts = _folder_texts(file, self.depth) if self else {}
        values: PartitionValues = dict.fromkeys(self.dtypes)
        for name, dtype in self.dtypes.items():
            if (text := texts.get(name, _NULL)) != _NULL:
                values[name] = int(text) if dtype == "int64" else text
        return values

    def runs(self, files: FileSet) -> Iterator[tuple[FileSet, PartitionValues]]:
        """Yield each run of files that have the same values."""
        for values, run in itertools.groupby(files.files, self.values_of):
            yield files.only(list(run)), values


def _parts(file: File) -> list[str]:
    address = file.address or ""
    return (os.path.normpath(address) if file.is_local else address.partition("?")[0]).split("/")


def _folder_texts(file: File, depth: int) -> dict[str, str]:
    folders = map(_PARTITION.fullmatch, _parts(file)[depth:-1])
    return {unquote(folder[1]): unquote(folder[2]) for folder in folders if folder}
