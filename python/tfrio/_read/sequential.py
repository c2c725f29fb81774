"""The readers that go through files in order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, positive_int, thread_count
from tfrio._compression import Options
from tfrio._errors import DamageHandler
from tfrio._index import FileSet
from tfrio._pool import run_pipeline
from tfrio._read.images import batches_with_rows, run_image_pipeline, sound_examples
from tfrio._schema import Features, compile_schema, has_images
from tfrio._storage import Paths


def read_records(
    paths: Paths,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    on_damage: DamageHandler | None = None,
) -> Iterator[bytes]:
    """Yield the payload of every record, in order.

    Args:
        paths: A file, a folder, a pattern, a set of shards such as `train@8`, a URL or a binary
            file object; or a list of these.
        compression_type: "GZIP", "ZLIB", or "" for none. By default each file's first bytes tell.
        storage_options: Settings for the fsspec file system of a URL.
        check_crc: Whether to check the two checksums of each record.
        max_record_size: The most bytes that a record may claim. A larger one counts as damage.
        on_damage: A function to call with a `Damage` for each damaged stretch, which is then
            skipped. By default damage is an error.

    Raises:
        FileNotFoundError: `paths` names no file.
        DataLossError: A file is damaged, is no TFRecord file, or changes while it is read. The
            records before that point come first.
    """
    files = FileSet.of(
        paths, compression_type, storage_options, check_crc, max_record_size, on_damage
    )
    return files.records()


def tf_record_iterator(path: Paths, options: Options = None) -> Iterator[bytes]:
    """`read_records` under TensorFlow's name. `path` is its `paths`, `options` the compression."""
    return read_records(path, compression_type=options or None)


def read_examples(
    paths: Paths,
    features: Features | None = None,
    *,
    sequence_features: Features | None = None,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    on_damage: DamageHandler | None = None,
) -> Iterator[Any]:
    """Yield every record, decoded, in order.

    Args:
        paths: As for `read_records`, and so are `compression_type`, `storage_options`,
            `check_crc`, `max_record_size` and `on_damage`.
        features: The schema. With it, a record is what `parse_single_example` returns, and with
            none what `decode_example` does.
        sequence_features: The schema of the feature lists. With it, a record is what
            `parse_single_sequence_example` returns.

    Raises:
        ParseError: A record is malformed or does not fit the schema.
        DataLossError: As for `read_records`.
    """
    files = FileSet.of(
        paths, compression_type, storage_options, check_crc, max_record_size, on_damage
    )
    if features is None and sequence_features is None:
        return files.records(decode=True)
    schema = compile_schema(features, sequence_features, single=True)
    feed = _core.stream_feed(files.segments(), files.options())
    if on_damage is not None and has_images(features, sequence_features):
        return sound_examples(feed, schema, on_damage)
    return run_pipeline(feed, schema, threads=1)


def read_batches(
    paths: Paths,
    features: Features | None,
    batch_size: int,
    *,
    sequence_features: Features | None = None,
    drop_remainder: bool = False,
    threads: int | None = None,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    on_damage: DamageHandler | None = None,
) -> Iterator[Any]:
    """Yield the records in batches, in order. A batch may run across files.

    Args:
        paths: As for `read_records`, and so are `compression_type`, `storage_options`,
            `check_crc`, `max_record_size` and `on_damage`.
        features: The schema. A batch is what `parse_example` returns for it.
        batch_size: The number of records in a batch.
        sequence_features: The schema of the feature lists. With it, a batch is what
            `parse_sequence_example` returns.
        drop_remainder: Whether to leave out a last batch that is short.
        threads: How many threads read and decode, the caller's included. By default, the
            process's share of the cores, up to 8. The batches never depend on it.

    Raises:
        ParseError: A record is malformed or does not fit the schema.
        DataLossError: As for `read_records`.
    """
    files = FileSet.of(
        paths, compression_type, storage_options, check_crc, max_record_size, on_damage
    )
    threads = thread_count(threads)
    feed = _core.stream_feed(
        files.segments(threads),
        files.options(),
        batch_size=positive_int("batch_size", batch_size),
        drop_remainder=bool(drop_remainder),
    )
    schema = compile_schema(features, sequence_features, threads=threads)
    if not has_images(features, sequence_features):
        return run_pipeline(feed, schema, threads)
    return batches_with_rows(
        run_image_pipeline(
            feed, schema, batch_size=batch_size, threads=threads, on_damage=on_damage
        )
    )


def count_records(
    paths: Paths,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> int:
    """Return the number of records.

    Args:
        paths: As for `read_records`, and so are `compression_type`, `storage_options` and
            `max_record_size`.
        check_crc: Whether to check the checksums. If not, large payloads are not even read.

    Raises:
        DataLossError: As for `read_records`.
    """
    files = FileSet.of(
        paths, compression_type, storage_options, check_crc, max_record_size, all_splits=True
    )
    return files.count()
