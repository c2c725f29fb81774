"""What users store. A release made each sample once, and the tests make them again."""

import gzip
from pathlib import Path

import numpy as np

import tfrio
import tfrio.compat as tf
from tfrio import RaggedFeature, proto

# A folder for each release, oldest first.
RELEASES = [Path(__file__).parent / name for name in ("0.1.0", "241ba9c")]

IDS = {"id": tfrio.FixedLenFeature([], "int64")}
SHARD_IDS = [range(11), range(0), range(11, 17), range(17, 30)]
SHARDS = [f"shard-{n}.tfrecord" for n in range(len(SHARD_IDS))]
GZIP_SHARDS = [f"{name}.gz" for name in SHARDS]

EXAMPLES = [
    {"id": [0], "score": [0.5, -2.0], "name": [b"caf\xc3\xa9", b""], "tokens": [-1, 2**63 - 1]},
    {"tokens": [300], "name": [b"\x00\xff"], "id": [1]},
]
STEPS = {"speed": [[1.5], [2.5, 3.5]], "word": [[b"a"], [b"b"]]}
TENSORS = {
    "raw": (tfrio.RawFeature([2], "uint16"), np.array([1, 515], np.uint16)),
    "shaped": (tfrio.ShapedFeature("float32"), np.array([[1, 2, 3]], np.float32)),
    "rows": (RaggedFeature("int64", partitions=[RaggedFeature.RowLengths("n")]), [[1, 2], [3]]),
}


def write_files(folder):
    for name, compression in [("plain", ""), ("gzip", "GZIP"), ("zlib", "ZLIB")]:
        with tfrio.TFRecordWriter(folder / f"{name}.tfrecord", compression) as writer:
            for example in EXAMPLES:
                writer.write_example(example)
            writer.write_sequence_example({"id": 2}, STEPS)
            writer.write(b"")
    tfrio.build_index(folder / "plain.tfrecord")

    features = {name: spec for name, (spec, _) in TENSORS.items()}
    with tfrio.TFRecordWriter(folder / "tensors.tfrecord", features=features) as writer:
        writer.write_example({name: value for name, (_, value) in TENSORS.items()})

    for plain, compressed, ids in zip(SHARDS, GZIP_SHARDS, SHARD_IDS, strict=True):
        for name, compression in [(plain, ""), (compressed, "GZIP")]:
            with tfrio.TFRecordWriter(folder / name, compression) as writer:
                writer.write_batch({"id": np.array(ids, np.int64)})

    with tfrio.ShardedWriter(folder / "dealt", shards=2) as writer:
        writer.write_batch({"id": np.arange(5)})


def episodes(path):
    """Five episodes of 1 to 5 steps. Each step's id is ten times its episode, plus its place."""
    return tfrio.Source(path, {"id": RaggedFeature("int64")})


def windows(path, index=None):
    return tfrio.windows(episodes(path), {"id": 0}, index=index)


def copy_to_memory(path):
    """An index in a folder is named for its file's place, and this place is the same anywhere."""
    import fsspec

    url = f"memory://release/{path.name}"
    fsspec.filesystem("memory").pipe(url, path.read_bytes())
    return url


def write_indexed_files(folder):
    with tfrio.TFRecordWriter(folder / "indexed.gz", "GZIP", index=True) as writer:
        writer.write_batch({"id": np.arange(30)})
    (folder / "foreign.gz").write_bytes(gzip.compress((folder / SHARDS[0]).read_bytes(), mtime=0))
    tfrio.build_index(folder / "foreign.gz")

    with tfrio.TFRecordWriter(folder / "episodes.tfrecord") as writer:
        for number in range(5):
            writer.write_example({"id": 10 * number + np.arange(number + 1)})
    windows(copy_to_memory(folder / "episodes.tfrecord"), folder / "indexes")

    for number, ids in enumerate(np.split(np.arange(400), [150, 170])):
        with tfrio.TFRecordWriter(folder / f"long-{number}.gz", "GZIP") as writer:
            writer.write_batch({"id": ids})


def specs():
    partitions = [
        RaggedFeature.RowSplits("a"),
        RaggedFeature.RowLengths("b"),
        RaggedFeature.RowStarts("c"),
        RaggedFeature.RowLimits("d"),
        RaggedFeature.ValueRowIds("e"),
        RaggedFeature.UniformRowLength(2),
    ]
    return {
        "FixedLenFeature": tfrio.FixedLenFeature([2], "float32", [0.1, -1.0]),
        "FixedLenSequenceFeature": tfrio.FixedLenSequenceFeature([3], "string", True, b"pad"),
        "VarLenFeature": tfrio.VarLenFeature("int64"),
        "RaggedFeature": RaggedFeature("float32", "values", partitions, "int64", True),
        "SparseFeature": tfrio.SparseFeature(["row", "column"], "cell", "float32", [4, 5], True),
        "RawFeature": tfrio.RawFeature([-1, 3], "uint8"),
        "ShapedFeature": tfrio.ShapedFeature("float64", True, "size"),
        "ImageFeature": tfrio.ImageFeature([None, None, 1], "uint16"),
    }


def values():
    damage = tfrio.Damage("train.tfrecord", 16, 48, "a bad checksum")
    return specs() | {
        "Ragged": tfrio.Ragged([b"a", b"bc", b""], [[0, 1, 3], [0, 2, 2, 3]]),
        "Sparse": tfrio.Sparse([[0, 1], [2, 0]], np.array([1.5, -2], np.float32), [3, 2]),
        "Damage": damage,
        "Report": tfrio.Report(7, [damage]),
        "Error": tfrio.Error("bad data"),
        "DataLossError": tfrio.DataLossError("cut", path="train.tfrecord", record=3, offset=96),
        "ParseError": tfrio.ParseError("missing", path="train.tfrecord", record=4, feature="id"),
        "TFRecordOptions": tfrio.TFRecordOptions("GZIP", 2, 10, 20, 12, 3, 8, 5, 1),
        "Example": proto.Example(features={"feature": {"id": proto.int64_feature(7)}}),
        "DType": tf.float32,
        "Tensor": tf.constant([[1, 2]]),
        "TensorShape": tf.constant([[1, 2]]).shape,
        "RaggedTensor": tf.RaggedTensor([1, 2, 3], [[0, 1, 3]]),
        "SparseTensor": tf.SparseTensor([[1]], [2.5], [4]),
        "OutOfRangeError": tf.errors.OutOfRangeError("the end"),
    }


def plain(value):
    """Spell out a value as JSON types, with the names of its classes and its public attributes."""
    kind = type(value).__name__
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, bytes | np.dtype):
        return repr(value)
    if isinstance(value, np.ndarray):
        return [kind, value.dtype.name, plain(value.tolist())]
    if hasattr(value, "SerializeToString"):
        return [kind, repr(value.SerializeToString())]
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [plain(item) for item in value]
    public = {name: getattr(value, name, None) for name in dir(value) if not name.startswith("_")}
    return {"class": kind} | {k: plain(v) for k, v in public.items() if not callable(v)}


def subset():
    return tfrio.Source(SHARDS, IDS)[27:2:-2]


def mix(paths, **options):
    source = tfrio.Source(paths, IDS)
    return tfrio.Mix([source[:20], source[20:24], source[24:]], [3, 1, 2], **options)


_LONG = [f"long-{number}.gz" for number in range(3)]
_ORDERS = {
    "in_order": {"paths": SHARDS},
    "shuffle": {"paths": SHARDS, "shuffle": True, "seed": 7},
    "shuffle_buffer": {"paths": SHARDS, "shuffle_buffer": 5, "seed": 7},
    "compressed": {"paths": GZIP_SHARDS},
    "compressed_shuffle_buffer": {"paths": GZIP_SHARDS, "shuffle_buffer": 5, "seed": 7},
    "default_window": {"paths": _LONG, "shuffle": True, "seed": 7},
    "window": {"paths": _LONG, "shuffle_window": 60, "seed": 7},
    "plain_window": {"paths": SHARDS, "shuffle_window": 12, "seed": 7},
    "subset": {"source": subset, "shuffle": True, "seed": 7},
    "subset_window": {"source": subset, "shuffle_window": 6, "seed": 7},
    "mix_in_order": {"source": lambda: mix(SHARDS)},
    "mix": {"source": lambda: mix(SHARDS), "shuffle": True, "seed": 7},
    "compressed_mix": {"source": lambda: mix(_LONG, length=90), "shuffle": True, "seed": 7},
    "mix_window": {"source": lambda: mix(_LONG, length=90), "shuffle_window": 24, "seed": 7},
    "windows": {"source": lambda: windows("episodes.tfrecord"), "shuffle": True, "seed": 7},
}
# These are the same in every release. The others last only as long as a stored state's epoch.
FIXED_ORDERS = {"in_order", "shuffle", "shuffle_buffer", "compressed", "compressed_shuffle_buffer"}
_SHARES = {
    "": {},
    "-drop_remainder": {"drop_remainder": True},
    "-rank_0_of_2": {"rank": 0, "world_size": 2},
    "-rank_1_of_2": {"rank": 1, "world_size": 2},
    "-rank_2_of_3-drop_remainder": {"rank": 2, "world_size": 3, "drop_remainder": True},
}
LOADERS = {a + b: _ORDERS[a] | _SHARES[b] for a in _ORDERS for b in _SHARES}
TORCH_LOADERS = {
    f"{name}-{workers}_workers": (LOADERS[name], workers)
    for name, workers in [
        ("shuffle", 0),
        ("shuffle", 2),
        ("compressed", 2),
        ("shuffle_buffer-rank_1_of_2", 2),
        ("window-rank_0_of_2", 2),
    ]
}
EPOCH = 3


def _arguments(options):
    rest = {name: value for name, value in options.items() if name != "source"}
    data = {"paths": options["source"]()} if "source" in options else {"features": IDS}
    return data | rest | {"batch_size": 3}


def loader(options):
    return tfrio.Loader(**_arguments(options))


def torch_loader(options, workers):
    from torchdata.stateful_dataloader import StatefulDataLoader

    dataset = tfrio.torch.Dataset(**_arguments(options))
    dataset.set_epoch(EPOCH)
    return StatefulDataLoader(dataset, batch_size=None, num_workers=workers)


def ids(batches):
    """An item of `windows` is a pair, whose first part has the values."""
    return [(batch[0] if isinstance(batch, tuple) else batch)["id"].tolist() for batch in batches]
