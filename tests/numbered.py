"""Shards whose records carry their own numbers, so that a test can see which ones arrived."""

import gzip
import itertools

import tfrio
from support import frame

FEATURES = {"id": tfrio.FixedLenFeature([], "int64")}


def payload(number):
    ones = [1] * (number % 3)
    text = b"x" * (number % 7)
    return tfrio.encode_example({"id": number, "text": text, "list": ones, "ragged": ones})


def write_shards(folder, counts, compressed=False):
    """Write a file for each of `counts`, numbering the records through all of them."""
    numbers = itertools.count()
    paths = []
    for shard, count in enumerate(counts):
        data = frame(*map(payload, itertools.islice(numbers, count)))
        paths.append(folder / f"shard-{shard:05}.tfrecord")
        paths[-1].write_bytes(gzip.compress(data, 1, mtime=0) if compressed else data)
    return paths


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


def flat(lists):
    return list(itertools.chain.from_iterable(lists))


def offset_of(record, first=0):
    """Where a record starts, in a shard that starts with the record `first`."""
    return sum(len(payload(number)) + 16 for number in range(first, record))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
