"""Build folders with the real TFDS and with tfrio, and pickle what TFDS reads of them.

Usage: build_folders.py FOLDER

In what is pickled, a nested data set is a tuple of its elements, and ragged rows are lists.
"""

import io
import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import own_folders
from PIL import Image


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError(f"TFDS must stay off the network: {event} {arguments}")


os.environ["NO_GCE_CHECK"] = "true"
sys.addaudithook(refuse_network)

import tensorflow as tf  # noqa: E402
import tensorflow_datasets as tfds  # noqa: E402

tfds.core.utils.gcs_utils._is_gcs_disabled = True
tfds.disable_progress_bar()

F = tfds.features
rng = np.random.default_rng(0)

SPLITS = """
    train test all train+test test+train train[:10%] train[10%:] train[-25%:] train[:-25%]
    train[1%:3%] train[5%:15%] train[12.5%:87.5%] train[33:66%] train[:100%] train[-100%:]
    train[3:-4] train[-1:] train[:50] train[1_0:2_0] train[:2shard] train[1shard:] train[1shard]
    train[-1shard] train[-2shard:-1shard] train[1:9shard] train[:0shard] train[:30]+train[20:]
    train[40:]+test[:2]+train[:5] all+test train[:51] train[-51:] train[:101%] train[3] train[5%]
    train[:] train[1:2:3] train[a:] train[1.5:] all[:2] other train+ train[ Train
""".split()  # noqa: SIM905


def numbers(shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.random(shape) < 0.5 if dtype.kind == "b" else rng.normal(size=shape).astype(dtype)


def pixels(height, width, channels=3, dtype="uint8"):
    return numbers((height, width, channels), dtype)


def jpeg(shade):
    file = io.BytesIO()
    ramp = np.add.outer(np.arange(16) * 4, np.arange(24) * 3)[..., None] + [0, shade, 60]
    Image.fromarray(ramp.astype(np.uint8)).save(file, "JPEG")
    return file.getvalue()


def tensor(shape, dtype, encoding="none", optional=False):
    """Return a feature, and a function that makes a value whose unknown lengths are `n`."""
    feature = F.Tensor(shape=shape, dtype=np.dtype(dtype), encoding=encoding, optional=optional)
    return (
        feature,
        lambda n: (
            None if optional and n % 2 else numbers([n if a is None else a for a in shape], dtype)
        ),
    )


def sequence(element, length=None, kind=F.Sequence, varied=True):
    feature, make = element
    return kind(feature, length=length), lambda n: [
        make((n + i) % 3 + 1 if varied else 2) for i in range(n - 1 if length is None else length)
    ]


def group(**members):
    features = F.FeaturesDict({name: feature for name, (feature, _) in members.items()})
    return features, lambda n: {name: make(n) for name, (_, make) in members.items()}


DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
TEXT = F.Text(), lambda n: "né\0" * (n - 1)
LABEL = F.ClassLabel(names=["cat", "sea lion", "ünicorn"]), lambda n: n % 4 - 1
PNG = F.Image(shape=(4, 5, 3)), lambda n: pixels(4, 5)
ANY_PNG = F.Image(), lambda n: pixels(n, 3)
JPEG = F.Image(shape=(16, 24, 3), encoding_format="jpeg"), lambda n: jpeg(n * 20)
DEPTH = F.Image(shape=(3, 4, 1), dtype=np.float32), lambda n: pixels(3, 4, 1, "float32")
BOX = F.BBoxFeature(), lambda n: F.BBox(0.1, 0.2, 0.3 + n / 10, 0.9)

DATA_SETS = {
    "tensors": group(
        **{f"{name}_plain": tensor((2, 3), name) for name in DTYPES.split()},
        **{f"{name}_optional": tensor((), name, optional=True) for name in DTYPES.split()},
        **{
            f"{name}_{encoding}": tensor((2, 3), name, encoding)
            for name in ["bool", "uint64", "float16", "float64"]
            for encoding in ["bytes", "zlib"]
        },
        scalar=(F.Scalar(np.int32), lambda n: n),
        encoded_scalar=tensor((), "float64", "bytes"),
        optional_matrix=tensor((2, 2), "int16", optional=True),
        large_optional=tensor((300,), "float32", optional=True),
        strings=(F.Tensor(shape=(2, None), dtype=np.str_), lambda n: [["a"] * n, [""] * n]),
        rows=tensor((None, 2, 3), "float32"),
        columns=tensor((3, None), "int32"),
        encoded_rows=tensor((None, 2), "int16", "bytes"),
        zipped_columns=tensor((2, None), "float32", "zlib"),
        dynamic=tensor((None, 2, None), "uint8", "bytes"),
        zipped_dynamic=tensor((None, None), "float64", "zlib"),
        nothing=tensor((0,), "float32"),
    ),
    "media": group(
        text=TEXT,
        label=LABEL,
        unnamed=(F.ClassLabel(num_classes=9), lambda n: n),
        png=PNG,
        any_size=ANY_PNG,
        jpeg=JPEG,
        depth=DEPTH,
        grey_as_colour=(F.Image(), lambda n: tf.io.encode_png(pixels(2, n, 1)).numpy()),
        rgba=(F.Image(shape=(2, 2, 4)), lambda n: pixels(2, 2, 4)),
        deep=(F.Image(shape=(2, 3, 1), dtype=np.uint16), lambda n: pixels(2, 3, 1, "uint16")),
        deep_rgb=(F.Image(dtype=np.uint16), lambda n: pixels(2, 3, 3, "uint16")),
        mask=(F.LabeledImage(labels=["sky", "road"]), lambda n: pixels(2, n, 1) % 2),
        video=(F.Video((None, 4, 5, 3)), lambda n: [pixels(4, 5) for _ in range(n)]),
        clip=(F.Video((2, None, None, 3)), lambda n: [pixels(n, 5), pixels(n, 5)]),
        audio=(F.Audio(), lambda n: numbers(n * 5, "int64")),
        stereo=(F.Audio(shape=(None, 2), dtype=np.float32), lambda n: numbers((n, 2), "float32")),
        box=BOX,
        pair=(F.Translation(["en", "de"]), lambda n: {"en": "the" * n, "de": "die"}),
        many=(F.TranslationVariableLanguages(), lambda n: {"fr": ["le"] * n, "en": "the"}),
        **{"png/name": TEXT, "a/b": group(**{"c/d": LABEL}), "empty": group()},
    ),
    "sequences": group(
        words=sequence(TEXT),
        objects=sequence(group(box=BOX, label=LABEL, inner=group(area=tensor((), "int64")))),
        fixed=sequence(tensor((2,), "float32"), 3),
        fixed_of_unknown=sequence(tensor((None,), "int32"), 3, varied=False),
        identifiers=sequence(tensor((), "uint64")),
        images=sequence(ANY_PNG, varied=False),
        depths=sequence(DEPTH),
        encoded=sequence(tensor((2,), "float64", "zlib")),
        dynamic=sequence(tensor((None, None), "int8", "bytes"), 2, varied=False),
        two=sequence(sequence(tensor((2,), "float32"))),
        three=sequence(sequence(sequence(TEXT))),
        nested_images=sequence(sequence(PNG)),
        nested_encoded=sequence(sequence(tensor((3,), "int16", "bytes"))),
    ),
    "episodes": group(
        episode_metadata=group(file_path=TEXT),
        steps=sequence(
            group(
                observation=group(image=PNG, jpeg=JPEG, any_size=ANY_PNG, depth=DEPTH),
                action=tensor((7,), "float32"),
                state=tensor((2, 2), "float64"),
                time=tensor((), "uint64"),
                is_last=tensor((), "bool"),
                language_instruction=TEXT,
                tokens=sequence(tensor((), "int32")),
                cameras=sequence(PNG),
                touch=tensor((None,), "int16", "bytes"),
                cloud=tensor((None, None), "float32", "zlib"),
            ),
            kind=F.Dataset,
        ),
    ),
}


def legacy(module, name, **content):
    return {"type": f"tensorflow_datasets.core.features.{module}.{name}", "content": content}


def legacy_dict(**features):
    return legacy("features_dict", "FeaturesDict", **features)


LEGACY = legacy_dict(
    text=legacy("text_feature", "Text"),
    label=legacy("class_label_feature", "ClassLabel", num_classes=3),
    any_size=legacy(
        "image_feature", "Image", shape=[None, None, 3], dtype="uint8", encoding_format="png"
    ),
    video=legacy(
        "video_feature", "Video", shape=[None, 4, 5, 3], encoding_format="png", ffmpeg_extra_args=[]
    ),
    audio=legacy(
        "audio_feature", "Audio", shape=[None], dtype="int64", file_format=None, sample_rate=None
    ),
    stereo=legacy(
        "sequence_feature",
        "Sequence",
        feature=legacy("feature", "Tensor", shape=[2], dtype="float32"),
        length=None,
    ),
    box=legacy("bounding_boxes", "BBoxFeature"),
    pair=legacy("translation_feature", "Translation", languages=["de", "en"]),
    many=legacy("translation_feature", "TranslationVariableLanguages", languages=None),
)


def store(root, name, features, shards, **splits):
    return tfds.dataset_builders.store_as_tfds_dataset(
        name,
        "1.0.0",
        features,
        {split: list(enumerate(values)) for split, values in splits.items()},
        data_dir=root,
        download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=shards),
    )


def store_robot(root, name, side, scale):
    """Store episodes whose brightness tells their actions. Return the mean and the deviation."""
    image = F.Image(shape=(side, side, 3))
    step = {"observation": {"image": image}, "action": F.Tensor(shape=(2,), dtype=np.float32)}
    shades = rng.integers(0, 200, (16, 1)) + np.arange(10)
    actions = (scale * shades / 100).astype(np.float32)
    episodes = [
        {
            "steps": {
                "observation": {"image": [np.full(image.shape, n, np.uint8) for n in own]},
                "action": np.stack([moves, -moves], axis=1),
            }
        }
        for own, moves in zip(shades, actions, strict=True)
    ]
    store(root, name, F.FeaturesDict({"steps": F.Dataset(step)}), 2, train=episodes)
    return float(actions.mean()), float(actions.std())


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tf.RaggedTensor):
        return [plain(row) for row in value]
    if isinstance(value, tf.Tensor):
        return value.numpy()
    return value if isinstance(value, np.ndarray | np.generic | bytes) else tuple(map(plain, value))


def read(builder, split="train"):
    in_file_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    return list(map(plain, tfds.as_numpy(builder.as_dataset(split, read_config=in_file_order))))


def read_ours(root):
    """Return what TFDS makes of the folders that tfrio writes."""
    own_folders.write_all(root, DATA_SETS)
    records = {
        name: read(tfds.builder(name, data_dir=root / "ours"))
        for name in [*DATA_SETS, *own_folders.CASES]
    }
    features = {
        name: [
            repr(tfds.builder_from_directory(parent / name / "1.0.0").info.features)
            for parent in (root, root / "copies")
        ]
        for name in DATA_SETS
    }
    labelled = tfds.builder("labelled", data_dir=root / "ours").info.features
    names = {"label": labelled["label"].names, "mask": labelled["mask"].names}
    names["steps/skill"] = labelled["steps"]["skill"].names
    added = tfds.builder_from_directory(root / "added/1.0.0")
    ids = {split: [int(one["id"]) for one in read(added, split)] for split in added.info.splits}
    sizes = [added.info.splits[split].num_bytes for split in ("test", "again")]
    return {"records": records, "features": features, "names": names, "ids": ids, "sizes": sizes}


def main(root):
    records = {}
    for name, (features, make) in DATA_SETS.items():
        store(root, name, features, 2, train=[make(n) for n in (3, 1, 4, 2, 6)])
        records[name] = read(tfds.builder_from_directory(root / name / "1.0.0"))

    with_class = DATA_SETS["media"][0].to_json()
    with_text = with_class | {"content": json.dumps(with_class["content"])}
    for name, form in {"legacy": LEGACY, "proto": with_class, "proto_text": with_text}.items():
        folder = shutil.copytree(root / "media", root / name) / "1.0.0"
        (folder / "features.json").write_text(json.dumps(form))
        records[name] = read(tfds.builder_from_directory(folder))

    train, test = ([{"id": n} for n in ids] for ids in (range(50), range(100, 107)))
    builder = store(root, "ids", F.FeaturesDict({"id": np.int64}), 3, train=train, test=test)
    splits = {}
    for split in [*SPLITS, "train[:4] + test"]:
        try:
            splits[split] = [int(record["id"]) for record in read(builder, split)]
        except (ValueError, NotImplementedError):
            splits[split] = None

    actions = {"arm": store_robot(root, "arm", 24, 1), "hand": store_robot(root, "hand", 16, 50)}
    expected = {"records": records, "splits": splits, "actions": actions}
    due = {name: case[2] for name, case in own_folders.CASES.items()}
    expected |= {"ours": read_ours(root), "due": due}
    (root / "expected.pickle").write_bytes(pickle.dumps(expected))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
