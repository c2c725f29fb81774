"""Copies records to records: shuffled, sliced and without some keys, as the options ask."""

from __future__ import annotations

import functools
import itertools
import os
import tempfile
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

import tfrio
from tfrio._cli.convert.destination import open_writer
from tfrio._cli.convert.options import Options
from tfrio._cli.progress import progress, tracked
from tfrio._index import FileSet
from tfrio._survey import Partitions

# These three decide the order that a seed gives.
_SHUFFLED_IN_MEMORY = 128 << 20
_RECORD_OVERHEAD = 64
_PILES = 64


def edit(files: FileSet, partitions: Partitions, options: Options) -> int:
    start, stop = options.slice.bounds(files.count) if options.slice else (0, None)
    _check_has_keys(files, options.drop - partitions.dtypes.keys())
    partitions = _unstored(partitions.without(options.drop), files)
    with open_writer(options) as writer, ExitStack() as stack:
        files = stack.enter_context(tracked("reading", files))
        read = _with_partitions(files, partitions) if partitions else files.records()
        records: Iterator[bytes] = stack.enter_context(closing(read))
        if options.shuffle:
            # Unlike NumPy's newer generators, this one keeps its stream from release to release.
            random = np.random.RandomState(np.random.PCG64(options.seed or 0))
            records = stack.enter_context(closing(_shuffled(records, random)))
        records = itertools.islice(records, start, stop)
        if options.drop:
            records = _without_keys(records, options.drop, set())
        for record in stack.enter_context(progress("writing", None, "records", records)):
            writer.write(record)
    return writer.records_written


def _check_has_keys(files: FileSet, names: set[str]) -> None:
    """Look through all of the input if need be, since a slice of it may well lack a key."""
    found: set[str] = set()
    with closing(files.records()) as records:
        edited = _without_keys(records, names, found)
        while absent := names - found:
            if next(edited, None) is None:
                raise ValueError(f"--drop names {min(absent)!r}, which no record has")


def _unstored(partitions: Partitions, files: FileSet) -> Partitions:
    try:
        return partitions.not_stored_in(files)
    except tfrio.ParseError as error:
        name = min(partitions.dtypes)
        raise ValueError(
            f"{error}, so it cannot take the key {name!r} of its folder; use --drop {name}"
        ) from None


def _with_partitions(files: FileSet, partitions: Partitions) -> Generator[bytes, None, None]:
    """Give each record the values of its folders, which the output has not."""
    for run, values in partitions.runs(files):
        shared = tfrio.encode_example(values)
        with closing(run.records()) as records:
            # Protobuf merges messages that follow each other.
            yield from (_parse(shared + record).SerializeToString() for record in records)


def _shuffled(
    records: Iterator[bytes], random: np.random.RandomState
) -> Generator[bytes, None, None]:
    """Yield the records in an order that is as likely as any other.

    What does not fit in memory is dealt at random to piles on disk, each then shuffled in turn.
    """
    held, room = [], _SHUFFLED_IN_MEMORY
    for record in records:
        held.append(record)
        room -= len(record) + _RECORD_OVERHEAD
        if room < 0 and len(held) > 1:
            break
    else:
        random.shuffle(held)
        yield from held
        return
    with tempfile.TemporaryDirectory(prefix="tfrio-") as folder:
        paths = [os.path.join(folder, str(number)) for number in range(_PILES)]
        _deal(itertools.chain(held, records), paths, random)
        del held, record
        for path in paths:
            yield from _shuffled(tfrio.read_records(path, compression_type=""), random)
            os.remove(path)


def _deal(records: Iterable[bytes], paths: list[str], random: np.random.RandomState) -> None:
    with ExitStack() as stack:
        opened = (tfrio.TFRecordWriter(path, atomic=False, threads=1) for path in paths)
        writers = list(map(stack.enter_context, opened))
        draws = (random.randint(len(paths), size=1024).tolist() for _ in itertools.count())
        for record, pile in zip(records, itertools.chain.from_iterable(draws), strict=False):
            writers[pile].write(record)


def _without_keys(
    records: Iterable[bytes], names: Collection[str], found: set[str]
) -> Iterator[bytes]:
    """Yield the records less some keys, and add those that they had to `found`."""
    dropped = {os.fsencode(name): name for name in names}
    for record in records:
        if not any(key in record for key in dropped):
            yield record
            continue
        example, changed = _parse(record), False
        for entries in (example.features.entries, example.feature_lists.entries):
            keys = [entry.key for entry in entries]
            for position in reversed([i for i, key in enumerate(keys) if key in dropped]):
                found.add(dropped[keys[position]])
                del entries[position]
                changed = True
        yield example.SerializeToString() if changed else record


def _parse(record: bytes) -> Any:
    message_class, decode_error = _keys_only_example()
    try:
        return message_class.FromString(record)
    except decode_error:
        raise ValueError(
            "--drop needs Examples or SequenceExamples, as partition folders do, but a record is "
            "neither"
        ) from None


@functools.cache
def _keys_only_example() -> tuple[Any, type[Exception]]:
    """Return a message class for both kinds of Example that does not know the field of the values.

    Protobuf keeps the bytes of a field that it does not know, where it would encode others anew.
    """
    from google.protobuf import descriptor_pb2, message, message_factory, text_format

    definition = """
        name: "keys_only.proto"
        message_type { name: "Entry" field { name: "key" number: 1 type: TYPE_BYTES } }
        message_type {
            name: "Map"
            field { name: "entries" number: 1 type_name: "Entry" label: LABEL_REPEATED }
        }
        message_type {
            name: "Example"
            field { name: "features" number: 1 type_name: "Map" }
            field { name: "feature_lists" number: 2 type_name: "Map" }
        }
    """
    file = text_format.Parse(definition, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([file])["Example"], message.DecodeError
