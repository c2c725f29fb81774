"""An image whose header has been read: what all formats have in common."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfrio._arrays import Array
from tfrio._errors import ImageError
from tfrio._image.pixels import MOST_PIXELS, Crop, PixelFormat, place

TOO_LARGE = f"more than the limit of {MOST_PIXELS} pixels"


def broken(reason: object) -> ImageError:
    return ImageError(f"cannot decode the image: {reason}")


class Encoded:
    """The base of the formats. Bad bytes raise ImageError, and a bad request ValueError."""

    height: int
    width: int

    @property
    def channels(self) -> int:
        raise NotImplementedError

    def shape_as(self, wanted: PixelFormat) -> tuple[int, int, int]:
        """Return the shape that it decodes to, if it may be given memory."""
        if self.height * self.width > MOST_PIXELS:
            raise broken(f"it has {self.height} x {self.width} pixels, {TOO_LARGE}")
        channels = 1 if wanted.palette == "index" else wanted.channels or self.channels
        return self.height, self.width, channels

    def decode_into(self, out: Array, crop: Crop, wanted: PixelFormat) -> None:
        """Fill `out`, which has the channels of `shape_as`, with the crop."""
        wanted = wanted._replace(channels=out.shape[-1])
        pixels = self._floats() if out.dtype == np.float32 else self._pixels(wanted)
        place(pixels, crop, out, wanted.palette)

    def decode_alike(self, strings: Sequence[bytes], channels: int) -> Array | None:
        """Decode many images, of which this is the first, to uint8 if there is a quick way."""
        return None

    def check(self) -> None:
        """Decode all of it, in whatever form is cheapest."""
        raise NotImplementedError

    def _pixels(self, wanted: PixelFormat) -> Array:
        raise NotImplementedError

    def _floats(self) -> Array:
        raise ValueError(
            "a float32 image is a PNG with a float's four bytes in each pixel, as TFDS stores it; "
            "read any other as uint8 or uint16, and convert it"
        )
