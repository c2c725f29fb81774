"""Storing images so that TensorFlow decodes what tfrio does."""

from __future__ import annotations

from typing import Any

from tfrio import _image
from tfrio._arrays import BYTES_LIKE
from tfrio._schema import ImageFeature

# Where a PNG's header has them.
_BIT_DEPTH, _COLOR_TYPE = 24, 25
_PALETTE = 3


class PortableImage(ImageFeature):
    """Encoded bytes are stored as they are if TFDS reads them alike, and else encoded again.

    TFDS knows few formats, and neither `fit` nor `palette`.
    """

    @classmethod
    def like(cls, spec: ImageFeature) -> PortableImage:
        return cls(**spec._arguments())

    def _encode(self, image: Any) -> bytes:
        if isinstance(image, BYTES_LIKE) and not self._is_portable(bytes(image)):
            image = self._decode([bytes(image)])[0]
        return super()._encode(image)

    def _is_portable(self, data: bytes) -> bool:
        height, width, channels = self.shape[-3:]
        if (format := _image.format_of(data)) not in ("jpeg", "png"):
            return False
        found_height, found_width, _ = _image.shape(data)
        if height not in (None, found_height) or width not in (None, found_width):
            return False
        if format == "jpeg":
            return channels != 4 and self.dtype.kind == "u"
        if data[_COLOR_TYPE] == _PALETTE:
            return self.palette == "colors" or channels in (3, 4)
        # With no dtype, 16-bit grey is an error, where TFDS would drop the low bytes.
        return data[_BIT_DEPTH] != 16 or self._wanted.dtype is not None
