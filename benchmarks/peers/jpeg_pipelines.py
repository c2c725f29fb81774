"""Each library's way to shuffle JPEGs, decode them, crop them at random and resize them.

Each function sets up, and returns one that runs an epoch and counts its images. Imports are inside,
since each runs in its own peer's process. tfrio and Pillow antialias; TensorFlow and DALI are
spared that, and TensorFlow has its default, less accurate DCT.
"""

from __future__ import annotations

import functools
import io
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

BATCH_SIZE, SIDE = 32, 224
# As in the usual recipe for ImageNet, and tfrio's defaults.
AREAS, ASPECTS = (0.08, 1.0), (3 / 4, 4 / 3)

Epoch = Callable[[], int]


def _epoch(batches: Callable[[], Iterable[Any]]) -> Epoch:
    def run() -> int:
        count = 0
        for batch in batches():
            assert tuple(batch["image"].shape[1:]) == (SIDE, SIDE, 3)
            count += len(batch["image"])
        return count

    return run


def _source(path: str, image: Any = None) -> Any:
    import tfrio

    image = image or tfrio.FixedLenFeature([], "string")
    return tfrio.Source(path, {"image": image, "label": tfrio.FixedLenFeature([], "int64")})


def augment(example: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    import tfrio

    crop = tfrio.image.random_crop(tfrio.image.shape(example["image"]), rng)
    return example | {"image": tfrio.image.decode(example["image"], crop=crop, size=(SIDE, SIDE))}


def augment_with_pillow(example: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    from PIL import Image

    import tfrio

    image = Image.open(io.BytesIO(example["image"]))
    top, left, height, width = tfrio.image.random_crop(image.size[::-1], rng)
    box = left, top, left + width, top + height
    return example | {"image": np.array(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box))}


def loader(path: str, threads: int = 2) -> Epoch:
    import tfrio

    options: Any = {"shuffle": True, "transform": augment, "threads": threads}
    batches = tfrio.Loader(_source(path), batch_size=BATCH_SIZE, **options)
    return _epoch(lambda: batches)


def fitting_loader(path: str, threads: int = 2) -> Epoch:
    """It takes the middle of each image, as for validation."""
    import tfrio

    source = _source(path, tfrio.ImageFeature((SIDE, SIDE, 3), fit="crop"))
    batches = tfrio.Loader(source, batch_size=BATCH_SIZE, shuffle=True, threads=threads)
    return _epoch(lambda: batches)


class _Augmented:
    def __init__(self, path: str, transform: Callable[..., Any]) -> None:
        self._source, self._transform = _source(path), transform
        self._rng = np.random.default_rng()

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: int) -> Any:
        return self._transform(self._source[index], self._rng)


def dataloader(path: str, transform: Callable[..., Any]) -> Epoch:
    """Two workers, which are started once."""
    from torch.utils.data import DataLoader

    images: Any = _Augmented(path, transform)
    batches = DataLoader(images, BATCH_SIZE, shuffle=True, num_workers=2, persistent_workers=True)
    return _epoch(lambda: batches)


def tensorflow(path: str, calls: int) -> Epoch:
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
        window = tf.concat([start[:2], size[:2]], 0)
        crop = tf.io.decode_and_crop_jpeg(example["image"], window, channels=3)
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
