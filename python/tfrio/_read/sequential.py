"""The sequential readers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tfrio import _core
from tfrio._arguments import DEFAULT_MAX_RECORD_SIZE, positive_int, read_options, thread_count
from tfrio._errors import DamageHandler
from tfrio._files.paths import Paths, resolve
from tfrio._files.segments import Segment, open_segments
from tfrio._pool import run_pipeline
from tfrio._schema.compiler import Features, compile_schema

if TYPE_CHECKING:
    from tfrio._files.compression import Options


def read_records(
    paths: Paths,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    on_damage: DamageHandler | None = None,
) -> Iterator[bytes]:
    """Yield the payload of every record in `paths`."""
    options = read_options(check_crc, max_record_size, on_damage)
    return _core.RecordReader(_segments(paths, compression_type, storage_options), options)


def tf_record_iterator(path: Paths, options: Options = None) -> Iterator[bytes]:
    """`read_records`, under TensorFlow's name."""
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
    """Yield every record in `paths`, decoded.

    Each is what `parse_single_example` returns; with `sequence_features`, what
    `parse_single_sequence_example` does; and with no schema, what `decode_example` does.
    """
    options = read_options(check_crc, max_record_size, on_damage)
    segments = _segments(paths, compression_type, storage_options)
    if features is None and sequence_features is None:
        return _core.RecordReader(segments, options, decode=True)
    schema = compile_schema(features, sequence_features, single=True)
    return run_pipeline(_core.stream_feed(segments, options), schema, threads=1)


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
    """Yield the records in `paths` in batches, which run across file boundaries.

    Each is what `parse_example` returns or, with `sequence_features`, what
    `parse_sequence_example` does. `threads=1` uses the calling thread alone, and `None` every core
    that the process may use; the batches are the same either way.
    """
    feed = _core.stream_feed(
        _segments(paths, compression_type, storage_options),
        read_options(check_crc, max_record_size, on_damage),
        batch_size=positive_int("batch_size", batch_size),
        drop_remainder=bool(drop_remainder),
    )
    return run_pipeline(feed, compile_schema(features, sequence_features), thread_count(threads))


def count_records(
    paths: Paths,
    *,
    compression_type: Options = None,
    storage_options: Mapping[str, Any] | None = None,
    check_crc: bool = True,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
) -> int:
    """Count the records in `paths`. With `check_crc=False`, large payloads are not even read."""
    options = read_options(check_crc, max_record_size)
    return _core.count_records(_segments(paths, compression_type, storage_options), options)


def _segments(
    paths: Paths, compression_type: Options, storage_options: Mapping[str, Any] | None
) -> Iterator[Segment]:
    return open_segments(resolve(paths, storage_options), compression_type)
