"""The folders that tfrio writes for the real TFDS to read: specs, what goes in and what is due."""

import io
import shutil

import numpy as np
from PIL import Image

import tfrio
from tfrio import FixedLenFeature, ImageFeature, RaggedFeature, RawFeature
from tfrio.tfds import Steps

rng = np.random.default_rng(0)
RGB = rng.integers(0, 256, (4, 6, 3), np.uint8)
FLAT = np.full((4, 6, 3), (200, 100, 50), np.uint8)
MASK = rng.integers(0, 2, (4, 6, 1), np.uint8)
DEEP = rng.integers(0, 2**16, (4, 6, 1), np.uint16)
DEPTH = rng.normal(size=(4, 6, 1)).astype(np.float32)
PAIRS = [RaggedFeature.UniformRowLength(2)]
ANIMALS = ["cat", "sea lion", "ünicorn"]


def encoded(pixels, format):
    image = Image.fromarray(pixels.squeeze())
    if pixels.shape[-1] == 1:
        image.putpalette([9, 90, 200, 250, 20, 70])
    image.save(file := io.BytesIO(), format)
    return file.getvalue()


def same(spec, value):
    array = np.array(value, spec.dtype)
    return spec, value, array[()]


def rows(spec, value):
    return spec, value, [np.array(row, spec.dtype) for row in value]


# Each is a spec, a value to write, and what TFDS is to read.
ANYWHERE = {
    "flag": same(FixedLenFeature([], "bool"), True),
    "text": (FixedLenFeature([], "string"), "né", "né".encode()),
    "words": same(FixedLenFeature([2], "string"), [b"a", b""]),
    "matrix": same(FixedLenFeature([2, 2], "int16"), [[1, -2], [3, 4]]),
    "large": same(FixedLenFeature([], "uint64"), 2**64 - 1),
    "half": same(FixedLenFeature([1], "float16"), [0.5]),
    "double": same(FixedLenFeature([], "float64"), 0.25),
    "exact": same(RawFeature([2], "float64"), [0.1, 1e300]),
    "complex": same(RawFeature([1], "complex64"), [1 + 2j]),
    "cloud": same(RawFeature([-1, 2], "int16"), [[1, 2], [3, 4], [5, 6]]),
    "tokens": same(RaggedFeature("int32"), [5, 6, 7]),
    "points": same(RaggedFeature("float32", "other_key", PAIRS), [[1, 2], [3, 4]]),
    "padded": same(tfrio.FixedLenSequenceFeature([2], "int64", True), [[1, 2]]),
    "varied": same(tfrio.VarLenFeature("float32"), [1.5, 2.5]),
    "nested": rows(RaggedFeature("int64", None, [RaggedFeature.RowSplits("s")]), [[1], [], [2, 3]]),
    "png": same(ImageFeature((4, 6, 3)), RGB),
    "jpeg": same(ImageFeature((4, 6, 3), format="jpeg"), FLAT),
    "any": same(ImageFeature((None, None, None)), RGB),
    "deep": same(ImageFeature((4, 6, 1), "uint16"), DEEP),
    "depth": same(ImageFeature((4, 6, 1), "float32"), DEPTH),
    "pair": same(ImageFeature((2, 4, 6, 3)), [RGB, FLAT]),
    "fitted": (ImageFeature((2, 2, 3), fit="crop"), encoded(FLAT, "PNG"), FLAT[:2, :2]),
    "tiff": (ImageFeature(), encoded(RGB, "TIFF"), RGB),
    "indexed": (ImageFeature((4, 6, 1), palette="index"), encoded(MASK, "PNG"), MASK),
}
OUTSIDE_STEPS = {
    "optional": (FixedLenFeature([], "int8", -128), None, np.int8(-128)),
    "optional_text": (FixedLenFeature([], "string", ""), None, b""),
    "nothing": same(RaggedFeature("int64"), []),
}


def group(**members):
    return tuple({key: member[part] for key, member in members.items()} for part in range(3))


def steps(member, count):
    spec, value, due = member
    return Steps(spec), [value] * count, (due,) * count


CLASS = FixedLenFeature([], "int64")
CASES = {
    "specs": group(**ANYWHERE, inner=group(**OUTSIDE_STEPS)),
    "stepped": group(
        steps=steps(
            group(observation=group(**ANYWHERE), moves=steps(group(x=same(CLASS, 4)), 3)), 2
        ),
    ),
    "labelled": group(
        label=(CLASS, "sea lion", np.int64(1)),
        tags=(RaggedFeature("int32"), ["ünicorn", 0], np.array([2, 0])),
        mask=ANYWHERE["indexed"],
        steps=steps(group(skill=(CLASS, "pull", np.int64(1))), 2),
    ),
}
LABELS = {
    "label": ANIMALS,
    "tags": ANIMALS,
    "mask": ["sky", "road"],
    "steps/skill": ["push", "pull"],
}


def write_all(root, built_by_tfds):
    def write(folder, items, features, split="train", **options):
        tfrio.tfds.write(root / folder, {split: items}, features, processes=1, **options)

    for name, (features, value, _) in CASES.items():
        labels = LABELS if name == "labelled" else None
        # One of the shards is empty.
        write(f"ours/{name}", [value, None, value], features, labels=labels, shards=3)

    for name in built_by_tfds:
        source = tfrio.tfds.load(root / name, "train")
        write(f"ours/{name}", list(source), source.features)
        write(f"copies/{name}", source[:2], tfrio.tfds.info(root / name).features)

    shutil.copytree(root / "ids", root / "added")
    write("added", tfrio.tfds.load(root / "ids", "test"), {"id": CLASS}, "again")
