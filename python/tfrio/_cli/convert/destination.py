"""Keeps the output from destroying an input, or earlier output by mistake."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import tfrio
from tfrio._cli.arguments import UsageError
from tfrio._cli.convert.options import Options
from tfrio._storage import File, as_file, is_split_name, named_file, same_file

Writer = tfrio.TFRecordWriter | tfrio.ShardedWriter

# As in part-aa, or in part-9f3a.tfrecord.
_LETTERED_NUMBER = re.compile(r"(?<=[-_])([a-z]{1,2}|(?=[a-f]*\d)[0-9a-f]+)(?=[^\w/][^/]*$|$)")


def check_destination(files: Sequence[File], options: Options) -> None:
    name = options.destination
    is_folder = not options.shards and named_file(name).kind() == "folder"
    if is_folder or not os.path.basename(options.prefix):
        raise UsageError(f"{name} is a folder; name a file in it, or shards such as train@8")
    for file in files:
        if _is_replaced(file, options):
            raise UsageError(f"writing {name} would replace the input {file}; choose another name")


def check_not_expanded(options: Options) -> None:
    """Refuse `tfrio convert train-*`, whose last shard would be taken for the output."""
    name, sources = options.destination, options.sources
    is_alike = name not in sources and _is_named_like(name, sources)
    if is_alike and not options.force and os.path.isfile(name):
        raise UsageError(
            f"{name} exists and is named like the input, as when a shell expands a pattern; "
            "end the command with the name of the output, or replace this file with --force"
        )


def check_has_rows(records: int, options: Options) -> None:
    """Refuse to replace earlier output with nothing, which is what a failed export leaves."""
    if not records and not options.force and _has_earlier_output(options):
        raise ValueError(
            f"the {'slice' if options.slice else 'input'} has no rows, so {options.destination} "
            "is left as it is; --force replaces it with empty output"
        )


@contextmanager
def open_writer(options: Options) -> Iterator[Writer]:
    compression = {"gzip": "GZIP", "zlib": "ZLIB"}.get(options.compression, "")
    writer: Writer
    if options.shards:
        writer = tfrio.ShardedWriter(options.destination, compression, shards=options.shards)
    else:
        writer = tfrio.TFRecordWriter(options.destination, compression, atomic=True)
    with writer:
        yield writer
        check_has_rows(writer.records_written, options)


def _is_replaced(file: File, options: Options) -> bool:
    if not options.shards:
        return same_file(file, as_file(options.destination))
    # Writing shards also removes those of an earlier run with another count.
    name = os.path.realpath(file.name) if file.is_local else file.name
    shard = re.fullmatch(r"(.*)-\d+-of-\d+" + re.escape(options.extension), name)
    return shard is not None and same_file(as_file(shard[1]), as_file(options.prefix))


def _has_earlier_output(options: Options) -> bool:
    if not options.shards:
        return as_file(options.destination).exists()
    try:
        neighbours = named_file(options.prefix).parent.children()
    except FileNotFoundError:
        return False
    return any(_is_replaced(file, options) for file in neighbours)


def _is_named_like(name: str, others: Sequence[str]) -> bool:
    """Tell whether `name` starts and ends with all the words that `others` share.

    Numbers and the names of splits do not count, since they tell the files of one pattern apart.
    """

    def shared_ends(names: Sequence[str]) -> list[Sequence[str]]:
        words = [
            [word for word in re.findall(r"[^\W\d_]+|\D", name) if not is_split_name(word)]
            for name in (_LETTERED_NUMBER.sub("0", name) for name in names)
        ]
        return [os.path.commonprefix([each[::step] for each in words]) for step in (1, -1)]  # noqa: RUF071

    return shared_ends(others) == shared_ends([*others, name])
