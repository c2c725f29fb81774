"""The native core. It is private: its names may change in any release."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from typing_extensions import Buffer, Self

from tfrio._arrays import Array, Offsets
from tfrio._compression import Segment
from tfrio._errors import DamageHandler

def crc32c(data: Buffer, value: int = 0) -> int:
    """Return the CRC-32C of `data`, continuing from the CRC `value`."""

def masked_crc32c(data: Buffer) -> int:
    """Return the CRC-32C of `data` in the masked form that a record stores."""

def kernels() -> dict[str, str]:
    """Return the names of the kernels in use, and of the library that decodes JPEG."""

# The Python classes and functions that the core uses. Each module hands over its own.

def set_error_hooks(
    parse_error: Callable[..., Exception],
    data_loss_error: Callable[..., Exception],
    damage: type,
    stream_error: type[Exception],
    row_error: type[Exception],
) -> None: ...
def set_column_hooks(lists: type, strings: type) -> None: ...
def set_coercion_hooks(
    as_values: Callable[[str, Any], Any],
    as_steps: Callable[[str, Any], Any],
    as_column: Callable[[str, Any], Any],
    as_sequence_column: Callable[[str, Any], Any],
) -> None: ...

# Decoding.

class Column:
    """One key to decode.

    It comes back under `label`: as an array `[records, *shape]` if it has a `shape` and is not a
    feature list, and otherwise as `Lists` of flat values. Several columns may read one key.
    """

    def __init__(
        self,
        label: Hashable,
        key: str,
        # Bool, an integer, float16 to float64, or object for strings. With `raw`, any number.
        dtype: np.dtype[Any],
        *,
        # Every list holds exactly prod(shape) values. None allows any length.
        shape: Sequence[int] | None = None,
        # A missing key reads as these prod(shape) values of `dtype`.
        default: Array | None = None,
        # A missing key is an error rather than empty. A shaped context key without a default is.
        required: bool = False,
        feature_list: bool = False,
        # Each list is one string that holds the values' bytes.
        raw: bool = False,
        # A context Feature with no kind is a missing key, rather than an empty list.
        no_kind_is_missing: bool = True,
        # Always return `Lists`, with `present`, and strings as `Strings`. A missing key that has a
        # shape and is not `required` reads as the default, or else as zeros or empty strings.
        nullable: bool = False,
    ) -> None: ...

class Schema:
    """Compiled columns. A result is `{label: column}`, or what `finish` makes of that dict.

    With `single`, a result covers one record: arrays have no record axis, a string of shape () is
    `bytes`, and `Lists` are those of a batch of one. `finish` may raise `RowError`.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        finish: Callable[[dict[Any, Any]], Any] | None = None,
        *,
        single: bool = False,
        # Refuse a record that has values under any other key.
        exhaustive: bool = False,
        # `finish` works for long without the GIL, so a reader runs it on its workers.
        finish_is_slow: bool = False,
    ) -> None: ...
    def parse(self, records: Sequence[Buffer], out: Mapping[Any, Array] | None = None) -> Any:
        """Decode a batch. `out` maps labels of shaped, numeric columns to arrays to fill."""

    def parse_one(self, record: Buffer, copy: bool = True) -> Any:
        """Decode one record, by a `single` schema."""

def decode_example(record: Buffer, *, copy: bool = True) -> dict[str, Array]:
    """Decode an Example with no schema, into 1-D int64, float32 or object arrays.

    With `copy=False`, packed floats are read-only views of `record`.
    """

def decode_sequence_example(record: Buffer) -> tuple[dict[str, Array], dict[str, list[Array]]]:
    """Decode a SequenceExample with no schema, into its context and its feature lists."""

def decode_with_kinds(
    record: Buffer,
) -> tuple[dict[str, Array | None], dict[str, list[Array | None]]]:
    """As `decode_sequence_example`, but a Feature with no kind is None."""

def survey_floats(values: Array) -> tuple[bool, float | None]:
    """Tell whether a value below 2**24 has a fraction, and find one that looks like an id or time.

    With no spec, a writer refuses a feature that has such a value and has shown no fraction. A
    finite value beyond float32 is a ValueError.
    """

def serialize_tensor(array: Array) -> bytes:
    """Encode a C-ordered array of native numbers, or of bytes objects, as a TensorProto."""

def parse_tensor(serialized: Buffer, dtype: np.dtype[Any]) -> Array:
    """Decode a TensorProto of `dtype`, which is object for strings."""

# Encoding. A value is a scalar, a list, an array or None; a column is an array whose first axis is
# the record, a list of values, or `Lists`. A feature list has one more level, for its steps. Any
# other object goes through `tfrio._arrays.coerce`.

def encode(values: Mapping[str, Any], feature_lists: Mapping[str, Any] | None = None) -> bytes:
    """Encode an Example, or with `feature_lists` a SequenceExample."""

class _Message(Protocol):
    def SerializeToString(self, *, deterministic: bool = ...) -> bytes: ...

class Writer:
    """Frames records into blocks for `write`, which may keep them. Its parts hold whole records.

    Threads may share it. A call that fails on its input writes nothing. Once one of the four
    functions has raised, writes raise OSError; once closed, ValueError; in a forked child,
    RuntimeError. Signals wait while the functions run on `main_thread`, but for an atomic `commit`.
    """

    def __init__(
        self,
        write: Callable[[Sequence[Array]], object],
        flush: Callable[[], object],
        commit: Callable[[BaseException | None], object],
        abort: Callable[[], object],
        is_atomic: bool,
        encoders: JobQueue,
        threads: int,
        main_thread: int,
    ) -> None: ...
    def write(self, record: Buffer | str | _Message) -> None:
        """Write one record: bytes, text as UTF-8, or a protobuf message."""

    @property
    def records_written(self) -> int: ...
    def _write_example(
        self, values: Mapping[str, Any], feature_lists: Mapping[str, Any] | None = None, /
    ) -> None: ...
    def _write_batch(
        self, columns: Mapping[str, Any], feature_lists: Mapping[str, Any] | None = None, /
    ) -> None: ...
    def flush(self) -> None:
        """Publish the records so far. Those of an atomic, sharded or remote writer stay hidden."""

    def close(self) -> None:
        """Finish the output, or raise OSError if any of it was lost. A second call does nothing."""

    @property
    def _is_open(self) -> bool:
        """Whether it is this process's, and neither closed nor discarded."""

    def _send_next_record(self) -> None:
        """Do not wait for the present block to fill."""

    def _discard(self) -> bool:
        """Call `abort` if the writer is open and is this process's, and tell whether it was."""

    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

def submit_append(queue: JobQueue, descriptor: int, parts: Sequence[Array]) -> None:
    """Add a job that writes `parts` to a regular file, which must stay open for it."""

def await_append(queue: JobQueue) -> int:
    """Wait for the oldest job, which is such a one, and return its `errno` or 0."""

def distribute_records(block: Buffer, first: int, count: int) -> tuple[list[Array], int]:
    """Give record i of a block to part `(first + i) % count`, and say which part is next."""

# Framing.

def is_record_header(data: Buffer) -> bool:
    """Tell whether `data` starts with a length and its right checksum."""

def record_offsets(block: Buffer) -> Offsets:
    """Return where each record of a writer's block starts, and where the last one ends."""

def format_index(offsets: Offsets) -> bytes:
    """Return the index lines of the records between consecutive `offsets`."""

# Reading.

class ReadOptions:
    """`on_damage` is called on the thread that iterates, before what follows the damage."""

    def __init__(
        self,
        *,
        check_crc: bool = True,
        max_record_size: int = 2**31,
        on_damage: DamageHandler | None = None,
    ) -> None: ...

class RecordReader:
    """Yields each record as bytes, or with `decode` as `decode_example` would."""

    def __init__(
        self, segments: Iterator[Segment], options: ReadOptions, *, decode: bool = False
    ) -> None: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...
    def close(self) -> None: ...
    @property
    def _location(self) -> tuple[str, int, int]:
        """The path, number and offset of the last record."""

def count_records(segments: Iterator[Segment], options: ReadOptions) -> int: ...
def scan_offsets(
    segments: Iterator[Segment], options: ReadOptions, version: FileVersion | None = None
) -> Offsets:
    """Return where each record of one segment starts, and where the last one ends.

    Without `on_damage` it checks the headers alone. With it, it checks everything, and a damaged
    stretch becomes an entry, which a `RecordTable` reports when it is read. The `version` of a
    local, plain file learns the records' checksums, and can then tell a touch from a change.
    """

def scan_plain_file(
    version: FileVersion, options: ReadOptions, stated_records: int | None
) -> Offsets:
    """As `scan_offsets`, for a local plain file, which it opens without the GIL."""

class FileVersion:
    """What a local file held at one moment. One that has only grown since is the same version.

    A pickled one also holds for a copy of the file on another machine.
    """

    def __init__(self, path: str, pickled: tuple[int, ...] = ...) -> None: ...
    @property
    def size(self) -> int: ...
    def check(self) -> None:
        """Raise DataLossError if the path now names another version. A missing file passes."""

    def read_ends(self, head_size: int, tail_size: int) -> tuple[bytes, bytes]:
        """Return the first and the last bytes of this version, or raise DataLossError."""

class Shard:
    """Neighbouring records of one file. It shares `offsets`, which are as from `scan_offsets`.

    If they are `indexed` rather than scanned, a sound record of another length is an error even
    under `on_damage`. `path` is the name in messages. `check_crc` and `max_record_size` restrict
    a reader's own.
    """

    @staticmethod
    def on_disk(
        path: str,
        offsets: Offsets,
        version: FileVersion,
        *,
        indexed: bool = False,
        check_crc: bool = True,
        max_record_size: int = ...,
    ) -> Shard:
        """The whole of a local file, which stays mapped for as long as the shard lives."""

    @staticmethod
    def in_memory(
        path: str,
        content: Buffer,
        offsets: Offsets,
        first_record: int,
        *,
        indexed: bool = False,
        check_crc: bool = True,
        max_record_size: int = ...,
    ) -> Shard:
        """Records that are fetched already. `content` starts at the file's byte `offsets[0]`."""

    def __len__(self) -> int: ...

class RecordTable:
    """Random access to records, numbered through the shards. Threads and forks may share it.

    Files that it has had to open are closed when it goes.
    """

    def __init__(self, shards: Iterable[Shard]) -> None: ...
    def __len__(self) -> int: ...
    def read(self, indices: Offsets, schema: Schema | None, options: ReadOptions) -> Any:
        """Read and decode records as one batch; with no schema, as an object array of bytes."""

    def read_each(self, indices: Offsets, schema: Schema, options: ReadOptions) -> list[Any]:
        """Read records together, and decode each alone by a `single` schema."""

    def locate(self, index: int) -> tuple[str, int, int]:
        """Return a record's path, its number in that file and its offset."""

def permute(positions: Offsets, count: int, key: int) -> Offsets:
    """Map positions through the permutation of `range(count)` that the 64-bit `key` picks."""

def count_picks(ends: Offsets, fraction: float, key: int) -> Offsets:
    """Count the numbers below each end that `key` picks, one from each run of `1 / fraction`."""

def stack_arrays(arrays: Sequence[Any]) -> Any:
    """Join contiguous arrays of numbers that have one dtype and shape, or else return None."""

class Feed:
    """Which records go into which batch. Its iterators are advanced by one thread at a time."""

def stream_feed(
    segments: Iterator[Segment],
    options: ReadOptions,
    *,
    batch_size: int = 1,
    # If not 0, a batch also ends once it holds this many bytes, give or take 128 KiB and a record.
    batch_bytes: int = 0,
    drop_remainder: bool = False,
    # Replaces `batch_size` with arrays of sizes: n > 0 makes a batch of the next n records, and
    # n < 0 passes over -n. Reading ends with the schedule; running out of records first is damage.
    schedule: Iterator[Offsets] | None = None,
    shuffle_buffer: int = 0,
    seed: int = 0,
) -> Feed: ...
def table_feed(
    options: ReadOptions,
    # Records of a table, and the sizes of the batches that they are cut into. Under `on_damage`,
    # a damaged record shortens its batch, which is yielded even if nothing is left.
    chunks: Iterator[tuple[RecordTable, Offsets, Offsets]],
) -> Feed: ...

class BatchReader:
    """Yields a feed's batches in order. With no schema, each is an object array of bytes.

    It takes over `queue`, which must be new and have no helpers yet.
    """

    def __init__(
        self,
        queue: JobQueue,
        feed: Feed,
        schema: Schema | None,
        has_workers: bool,
        prefetch: int,
        # Yield `(batch, rows, origins)`, where `rows` are those that damage has left.
        # With no schema, `origins` has the records' paths, numbers and offsets.
        locates: bool,
    ) -> None: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...

# Threads.

class Pool:
    """Helps queues, on the threads that call `work`."""

    def __init__(self) -> None: ...
    def work(self) -> None: ...
    def dismiss(self) -> None: ...

class JobQueue:
    """Runs jobs on the thread that waits in `next`, and on those of a pool."""

    def __init__(self) -> None: ...
    def submit(self, function: Callable[[Any], Any], item: Any) -> None: ...
    def next(self) -> Any:
        """Return the result of the oldest job, or raise its error. It works after `stop` too."""

    def __len__(self) -> int: ...
    def use_pool(self, pool: Pool, most_helpers: int) -> None:
        """From now on the queue refuses any use in a forked child, which lacks the helpers."""

    def stop(self) -> None: ...
    def await_helpers(self, patience: float) -> None: ...

def is_worker() -> bool: ...
def is_stopping() -> bool:
    """Tell whether this thread helps a queue that was stopped, and so should stop waiting."""

# Inflating.

class OpenFile:
    """A duplicate of a regular file's descriptor, held to the file's present version and size."""

    def __init__(self, path: str, descriptor: int) -> None: ...
    def read(self, offset: int, size: int) -> bytes:
        """Raise StreamError if the file has been cut or rewritten."""

class BlockFinder:
    """Inflates one stream with zlib, and says where its DEFLATE blocks start."""

    def __init__(self, window_bits: int) -> None: ...
    def inflate(self, data: Buffer, at_least: int) -> tuple[bytes, int, int | None]:
        """Return up to 256 KiB of content, and how many bytes of `data` that used.

        It stops at the first block that starts after `at_least` bytes of content. The third value
        is then how many bits of the last byte used belong to that block, and otherwise None.
        """

    @property
    def eof(self) -> bool: ...
    @property
    def failure(self) -> str:
        """What is wrong with the stream after the content so far, or ""."""

# Parts of a record.

def locate_values(
    record: Buffer, keys: Sequence[tuple[int, bytes, Sequence[int], str]]
) -> list[Offsets] | None:
    """Return where each of each key's values starts in `record`, and where the last one ends.

    A key is `(map_field, name, path, cut_at)`. `path` has the field numbers from the entry's value
    to the run of values, which is cut at "fields", at "varints", or with "" nowhere. A missing key
    has no bytes, at offset 0. The result is None if any key's values are not in one run, or if the
    record is malformed.
    """

def pack_rows(
    values: Array, starts: Offsets, sizes: Offsets, row_splits: Offsets, length: int
) -> tuple[Array, Array, Array]:
    """Copy segments of `values` into rows of `length`, and add their segment ids and positions.

    Row r has the segments from `row_splits[r]` up to `row_splits[r + 1]`, and then zeros.
    """

def running_crc32c(data: Buffer, bounds: Offsets) -> Offsets:
    """Return the CRC-32C of `data[bounds[0]:bound]` for each of the ascending `bounds`."""

# Images. Pixels are C-contiguous uint8 arrays, and a crop is (top, left, height, width).

def uses_libjpeg() -> bool: ...
def jpeg_shape(data: bytes) -> tuple[int, int, int]:
    """Read the header. CMYK has 4 channels. A broken JPEG is a ValueError, here and below."""

def decode_jpeg(
    data: bytes,
    crop: Sequence[int],
    out: Array,
    fast_dct: bool,
    fancy_upsampling: bool,
    ratio: int,
) -> None:
    """Resize the crop to fill `out`."""

def decode_jpegs(
    queue: JobQueue,
    strings: Sequence[bytes],
    out: Array,
    fit: str | None,
    most_pixels: int,
) -> list[int]:
    """Fill each image of `out`, and return the numbers of those that could not be."""

def encode_jpeg(
    pixels: Array,
    quality: int,
    subsample: bool,
    progressive: bool,
    optimize: bool,
    density: tuple[int, int, int],
) -> bytes: ...
def resize_image(pixels: Array, crop: Sequence[int], out: Array) -> None: ...
def middle_crop(size: Sequence[int], wanted: Sequence[int]) -> tuple[int, int, int, int]:
    """Return the largest middle part that has the proportions of `wanted`."""

def inflate_pngs(strings: Sequence[bytes], gap: int, size: int) -> bytes | None:
    """Join each PNG's `size` bytes of rows after `gap` zeros, if all are sound and alike."""

# Messages.

def stand_in_class(
    name: str,
    target: type,
    base: type,
    fields: Sequence[tuple[str, int, str, type | None]],
    is_oneof: bool,
) -> type:
    """Make the class that stands in for protobuf's class `target`.

    Its constructor encodes `fields`: each a name, a number, what it holds ("bytes", "floats",
    "int64s", "message", "messages" or "map"), and the stand-in for its messages.
    """

def forwarding(function: Callable[..., Any]) -> Any:
    """Return a method that calls `function` on protobuf's objects, and returns stand-ins."""

def forwarding_field(stand_in: type, name: str) -> Any:
    """Return a descriptor, for the class `stand_in`, that gets the field `name` in the same way."""

def unwrap(value: Any, /) -> Any:
    """Return `value` with protobuf's objects in place of stand-ins."""

def set_unwrap_hook(hook: Callable[[Any], Any]) -> None:
    """Give `unwrap` its function for lists, dicts and other containers."""

def add_plain_array_class(subclass: type) -> None:
    """Let messages encode a `subclass` of ndarray from its memory. Others may mask their items."""
