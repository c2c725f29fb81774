"""Encoded images to and from pixels: JPEG in the core, and every other format by Pillow."""

from tfrio._image.batches import decode_batch, map_images
from tfrio._image.decoding import check, decode, format_of, shape
from tfrio._image.encoding import as_pixels, checked_format, encode, encode_jpeg, encode_png
from tfrio._image.jpeg import JpegTuning, jpeg_components
from tfrio._image.pixels import Crop, PixelFormat, check_shape, fitted

__all__ = [
    "Crop",
    "JpegTuning",
    "PixelFormat",
    "as_pixels",
    "check",
    "check_shape",
    "checked_format",
    "decode",
    "decode_batch",
    "encode",
    "encode_jpeg",
    "encode_png",
    "fitted",
    "format_of",
    "jpeg_components",
    "map_images",
    "shape",
]
