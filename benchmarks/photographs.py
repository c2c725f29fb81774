"""Real photographs, which scikit-image ships, in the encodings that data sets use.

scikit-image's documentation credits them: NASA, SpaceX, Rachel Michetti, Stefan van der Walt and
the Middlebury stereo set.
"""

from __future__ import annotations

import importlib.resources
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from benchmarks.bench import Bench

_NAMES = ["astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]


class Encoding(NamedTuple):
    size: tuple[int, int]
    subsampling: str
    quality: int
    records: int


USUAL = "500x375, 4:2:0"
ENCODINGS = {
    USUAL: Encoding((500, 375), "4:2:0", 92, 1280),
    "500x375, 4:4:4": Encoding((500, 375), "4:4:4", 96, 960),
    "1600x1200, 4:2:0": Encoding((1600, 1200), "4:2:0", 91, 384),
}


def are_installed(bench: Bench) -> bool:
    return bench.has("PIL") and bench.has("skimage")


def photographs(size: tuple[int, int]) -> list[Any]:
    """Return them as Pillow images of this width and height."""
    from PIL import Image

    folder = importlib.resources.files("skimage") / "data"
    files = (io.BytesIO((folder / name).read_bytes()) for name in _NAMES)
    return [Image.open(file).convert("RGB").resize(size) for file in files]


def each_file(bench: Bench, *names: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each encoding, or of those that are named, and an indexed file of it."""
    import tfrio
    from benchmarks.peers.jpeg_pipelines import BATCH_SIZE

    for number, name in enumerate(names or ENCODINGS):
        size, subsampling, quality, records = ENCODINGS[name]
        jpegs = []
        for photograph in photographs(size):
            photograph.save(file := io.BytesIO(), "JPEG", subsampling=subsampling, quality=quality)
            jpegs.append(file.getvalue())
        path = str(bench.scratch / f"photographs-{number}.tfrecord")
        with tfrio.TFRecordWriter(path, index=True) as writer:
            for label in range(bench.scaled(records, least=BATCH_SIZE)):
                writer.write_example({"image": jpegs[label % len(jpegs)], "label": label})
        yield name, path
