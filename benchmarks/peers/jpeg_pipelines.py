"""Each library's way to shuffle JPEGs, decode them, crop them at random and resize them.

Each function sets up, and returns one that runs an epoch and counts its images. Imports are inside,
since each runs in its own peer's process. No resizing smooths, unless it is Pillow's.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

BATCH_SIZE, SIDE = 32, 224
# As in the usual recipe for ImageNet.
AREAS, ASPECTS = (0.08, 1.0), (3 / 4, 4 / 3)

Epoch = Callable[[], int]


def _crop(image: Any, rng: np.random.Generator) -> Any:
    height, width, _ = image.shape
    area, aspect = rng.uniform(*AREAS) * height * width, rng.uniform(*ASPECTS)
    rows, columns = (
        min(int((area / aspect) ** 0.5), height),
        min(int((area * aspect) ** 0.5), width),
    )
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    return image[top : top + rows, left : left + columns]


def augment(example: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    import torch

    crop = torch.from_numpy(np.ascontiguousarray(_crop(example["image"], rng)))
    image = torch.nn.functional.interpolate(crop[None].permute(0, 3, 1, 2), SIDE, mode="bilinear")
    return example | {"image": image[0].permute(1, 2, 0).numpy()}


def augment_with_pillow(example: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    from PIL import Image

    image = Image.fromarray(_crop(example["image"], rng))
    return example | {"image": np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))}


def _epoch(batches: Callable[[], Iterable[Any]]) -> Epoch:
    def run() -> int:
        count = 0
        for batch in batches():
            assert tuple(batch["image"].shape[1:]) == (SIDE, SIDE, 3)
            count += len(batch["image"])
        return count

    return run


def _source(path: str) -> Any:
    import torch

    import tfrio

    torch.set_num_threads(1)
    features = {"image": tfrio.ImageFeature(), "label": tfrio.FixedLenFeature([], "int64")}
    return tfrio.Source(path, features)


def loader(path: str, threads: int, data: str = "whole", transform: Any = augment) -> Epoch:
    import tfrio.torch

    source = _source(path)
    half = len(source) // 2
    mix = tfrio.Mix([source[:half], source[half:]], [3, 1])
    chosen = {"whole": source, "slice": source[BATCH_SIZE:], "mix": mix}[data]
    options: Any = {"shuffle": True, "transform": transform, "threads": threads}
    batches = tfrio.torch.Loader(chosen, batch_size=BATCH_SIZE, **options)
    return _epoch(lambda: batches)


class _Augmented:
    def __init__(self, path: str) -> None:
        self._source = _source(path)
        self._rng = np.random.default_rng()

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return augment(self._source[index], self._rng)


def dataloader(path: str) -> Epoch:
    """The same decoder and function, in two workers that are started once."""
    from torch.utils.data import DataLoader

    images: Any = _Augmented(path)
    batches = DataLoader(images, BATCH_SIZE, shuffle=True, num_workers=2, persistent_workers=True)
    return _epoch(lambda: batches)


def grain(path: str) -> Epoch:
    """The same decoder and function, on two threads."""
    import grain

    images = grain.MapDataset.source(_source(path)).seed(0).shuffle().random_map(augment)
    batches = images.to_iter_dataset(grain.ReadOptions(2, 2 * BATCH_SIZE)).batch(BATCH_SIZE)
    return _epoch(lambda: batches)


def tensorflow(path: str, decodes_only_the_crop: bool, calls: int) -> Epoch:
    import tensorflow as tf

    features = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }
    choose_crop = functools.partial(
        tf.image.sample_distorted_bounding_box,
        bounding_boxes=tf.zeros([1, 0, 4]),
        min_object_covered=0,
        aspect_ratio_range=ASPECTS,
        area_range=AREAS,
        use_image_if_no_bounding_boxes=True,
    )

    def prepare(record: Any) -> Any:
        example = tf.io.parse_single_example(record, features)
        start, size, _ = choose_crop(tf.io.extract_jpeg_shape(example["image"]))
        if decodes_only_the_crop:
            window = tf.concat([start[:2], size[:2]], 0)
            crop = tf.io.decode_and_crop_jpeg(example["image"], window, channels=3)
        else:
            crop = tf.slice(tf.io.decode_jpeg(example["image"], channels=3), start, size)
        crop.set_shape([None, None, 3])
        return example | {"image": tf.cast(tf.image.resize(crop, [SIDE, SIDE]), tf.uint8)}

    records = tf.data.TFRecordDataset(path).shuffle(256)
    batches = records.map(prepare, num_parallel_calls=calls).batch(BATCH_SIZE).prefetch(2)
    options = tf.data.Options()
    # Autotuning makes a short run end late.
    options.autotune.enabled = calls == tf.data.AUTOTUNE
    return _epoch(batches.with_options(options).as_numpy_iterator)


def dali(path: str, index: str) -> Epoch:
    """It decodes only the crop, and checks no CRCs."""
    from nvidia.dali import Pipeline, fn, tfrecord, types

    features = {
        "image": tfrecord.FixedLenFeature((), tfrecord.string, ""),
        "label": tfrecord.FixedLenFeature([1], tfrecord.int64, 0),
    }
    pipeline = Pipeline(BATCH_SIZE, num_threads=2, device_id=None)
    with pipeline:
        shuffling = {"random_shuffle": True, "initial_fill": 256, "name": "reader"}
        example = fn.readers.tfrecord(path=path, index_path=index, features=features, **shuffling)
        crop = fn.decoders.image_random_crop(
            example["image"], random_area=AREAS, random_aspect_ratio=ASPECTS
        )
        image = fn.resize(crop, size=[SIDE, SIDE], interp_type=types.INTERP_LINEAR, antialias=False)
        pipeline.set_outputs(image, example["label"])
    pipeline.build()
    steps = range(pipeline.epoch_size("reader") // BATCH_SIZE)
    return _epoch(lambda: ({"image": pipeline.run()[0].as_array()} for _ in steps))
