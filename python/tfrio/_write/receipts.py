"""Marking staged shards as finished, so that a later run can reuse them.

A receipt is an empty file, which a kill cannot leave half written. Its name says all.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from tfrio._storage import INDEX_SUFFIX, NamedFile, Transaction
from tfrio._write.shards import Shard

# The shard's staged name, which starts with its key; the format's version; and three counts.
_RECEIPT = re.compile(r"(?P<shard>(?P<key>\w+)-\w+-0)\.done1-(\d+)-(\d+)-(\d+)")


def staged_name(key: str) -> str:
    """Name one attempt at the shard that `key` stands for. An executor may make several."""
    return f"{key}-{os.urandom(4).hex()}"


def write_receipt(transaction: Transaction, name: str, shard: Shard) -> None:
    transaction.prepare(shard.files)
    transaction.write(f"{name}-0.done1-{shard.records}-{shard.size}-{_stored_size(shard)}", b"")


def finished_shards(staged: Mapping[str, NamedFile]) -> dict[str, Shard]:
    """Return by key the shards among `staged` that are as their receipts say."""
    shards = {}
    for receipt in filter(None, map(_RECEIPT.fullmatch, staged)):
        name, key, records, size, stored_size = receipt.groups()
        if name in staged:
            shard = Shard(staged[name], staged.get(name + INDEX_SUFFIX), int(records), int(size))
            if _stored_size(shard) == int(stored_size):
                shards[key] = shard
    return shards


def names_to_keep(staged: Mapping[str, NamedFile]) -> set[str]:
    """Return the names of the receipts among `staged`, and of the files that they stand for."""
    receipts = filter(None, map(_RECEIPT.fullmatch, staged))
    return {
        name for one in receipts for name in (one[0], one["shard"], one["shard"] + INDEX_SUFFIX)
    }


def _stored_size(shard: Shard) -> int:
    return sum(file.size() for file in shard.files)
