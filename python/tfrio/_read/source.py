"""Random access to the records of many files."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np
import numpy.typing as npt

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, read_options, thread_count
from tfrio._arrays.columns import Offsets
from tfrio._errors import ParseError, parse_error
from tfrio._files.index import find_offsets, index_beside, require_uncompressed
from tfrio._files.paths import File, Paths, resolve
from tfrio._read.table import in_parallel, open_table, rereadable
from tfrio._schema.compiler import Features, compile_schema

# These cannot be pickled, and are made again from the rest.
_NATIVE = ("_options", "_single_schema", "_batch_schema", "_table")


class Source:
    """The records of uncompressed files, numbered through all of them.

    It is a PyTorch map-style dataset and a Grain source as it is. Threads and forked processes may
    share it, and it can be pickled.

    `index` names an index for each file. By default `<file>.index` is used where it exists and the
    other files are scanned; `False` scans them all.
    """

    __module__ = "tfrio"

    def __init__(
        self,
        paths: Paths,
        features: Features | None = None,
        *,
        sequence_features: Features | None = None,
        index: Paths | Literal[False] | None = None,
        storage_options: Mapping[str, Any] | None = None,
        check_crc: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    ) -> None:
        self._features = None if features is None else dict(features)
        self._sequence_features = None if sequence_features is None else dict(sequence_features)
        self._check_crc = check_crc
        self._max_record_size = max_record_size
        self._compile()

        given = resolve(paths, storage_options)
        files = rereadable(given)
        named = None if index is None or index is False else resolve(index, storage_options)
        if named is not None and len(named) != len(files):
            raise ValueError(f"index names {len(named)} files, and paths names {len(files)}")

        def locate(number: int) -> Offsets:
            file = files[number]
            require_uncompressed(file)
            chosen = index_beside(file) if index is None else named[number] if named else None
            return find_offsets(file, chosen, max_record_size=max_record_size)

        self._files = files
        self._offsets = in_parallel(locate, range(len(files)), thread_count(None))
        self._table = open_table(files, self._offsets)
        self._length = len(self._table)
        self._description = _describe(given)

    def _compile(self) -> None:
        self._options = read_options(self._check_crc, self._max_record_size)
        self._single_schema: _core.Schema | None = None
        self._batch_schema: _core.Schema | None = None
        if self._features is not None or self._sequence_features is not None:
            specs = self._features, self._sequence_features
            self._single_schema = compile_schema(*specs, single=True)
            self._batch_schema = compile_schema(*specs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _NATIVE}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile()
        self._table = open_table(self._files, self._offsets)

    def __repr__(self) -> str:
        # Grain compares this with the one in a checkpoint, so it is the same in every process.
        return f"<tfrio.Source of {self._length} records in {self._description}>"

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: SupportsIndex) -> Any:
        """Return one record, decoded as `read_examples` yields it."""
        if self._single_schema is not None:
            return self._table.read(self._one(index), self._single_schema, self._options)
        try:
            return _core.decode_example(self.record(index))
        except ParseError as error:
            path, record, _ = self._table.locate(self._one(index)[0])
            located = parse_error(str(error), path, record)
            located.feature = error.feature
            raise located from None

    def record(self, index: SupportsIndex) -> bytes:
        """Return one record's payload."""
        return bytes(self._table.read(self._one(index), None, self._options)[0])

    def batch(self, indices: Sequence[SupportsIndex] | npt.NDArray[np.integer[Any]]) -> Any:
        """Return the records at `indices`, in that order, as a batch of `read_batches`."""
        if self._batch_schema is None:
            raise ValueError("a batch needs a schema: give Source features, as from infer_features")
        return self._table.read(self._many(indices), self._batch_schema, self._options)

    def _one(self, index: SupportsIndex) -> Offsets:
        return np.array([self._in_range(operator.index(index)) % self._length], np.int64)

    def _many(self, indices: Any) -> Offsets:
        array = np.asarray(indices)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            found = f"{array.dtype} of shape {array.shape}"
            raise TypeError(f"indices must be a flat sequence of integers, not {found}")
        if not array.size:
            return np.empty(0, np.int64)
        self._in_range(int(array.max()))
        counts_from_end = self._in_range(int(array.min())) < 0
        positions = np.ascontiguousarray(array, np.int64)
        return positions % self._length if counts_from_end else positions

    def _in_range(self, index: int) -> int:
        if not -self._length <= index < self._length:
            raise IndexError(f"index {index} is out of range for {self._length} records")
        return index


def _describe(files: Sequence[File]) -> str:
    if len(files) == 1:
        return repr(files[0].name)
    names = repr([file.name for file in files]).encode()
    return f"{len(files)} files, {hashlib.blake2b(names, digest_size=8).hexdigest()}"
