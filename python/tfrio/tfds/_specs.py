"""From any of tfrio's specs to the TFDS tensor that holds the same values."""

from __future__ import annotations

import numpy as np

from tfrio._arrays import as_array
from tfrio._schema import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    ImageFeature,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    Spec,
    VarLenFeature,
)
from tfrio.tfds._tensors import Tensor, Unreadable


def as_tensor(name: str, spec: Spec, levels: int = 0) -> Tensor:
    """Convert a spec whose first `levels` axes are those of the sequences around it."""
    try:
        tensor = _convert(spec, levels)
        if not levels <= tensor.levels <= len(tensor.shape):
            raise ValueError(f"{spec!r} lacks the axis of its group; add it as Steps({{...}})")
        if isinstance(unreadable := tensor.simplest(name), Unreadable):
            raise ValueError(unreadable.reason)
    except ValueError as error:
        raise ValueError(f"feature {name!r} cannot be written for TFDS: {error}") from None
    return tensor


def _convert(spec: Spec, levels: int) -> Tensor:
    match spec:
        case Tensor():
            return spec
        case FixedLenFeature():
            return _fixed(spec, levels)
        case FixedLenSequenceFeature():
            return Tensor((None, *spec.shape), spec.dtype, 1)
        case VarLenFeature():
            return Tensor((None,), spec.dtype, 1)
        case RaggedFeature():
            shape = [None, *(getattr(each, "length", None) for each in spec.partitions)]
            # Every axis down to the last ragged one is a sequence.
            return Tensor(tuple(shape), spec.dtype, len(shape) - shape[::-1].index(None))
        case RawFeature():
            return Tensor(tuple(None if n == -1 else n for n in spec.shape), spec.dtype, 0, "bytes")
        case ImageFeature():
            return _image(spec)
        case ShapedFeature():
            raise ValueError("it needs a known number of axes; use RawFeature or RaggedFeature")
        case Unreadable():
            raise ValueError(spec.reason)
    raise ValueError(f"it has no {type(spec).__name__}; store indices and values as RaggedFeatures")


def _fixed(spec: FixedLenFeature, levels: int) -> Tensor:
    tensor = Tensor(spec.shape, spec.dtype, levels, optional=spec.default_value is not None)
    if tensor.optional:
        default, filled = as_array(spec.default_value, spec.dtype), tensor._filled()
        if not np.array_equal(default.ravel(), filled.ravel()):
            raise ValueError(
                f"it reads an absent value as {filled.item(0)!r}, and has no other default_value; "
                "drop the default, and give the value in each record"
            )
    return tensor


def _image(spec: ImageFeature) -> Tensor:
    options = spec._arguments()
    shape = options.pop("shape")
    if shape[-1] == 2:
        raise ValueError("TensorFlow decodes no image of 2 channels; use 4")
    if spec.format == "jpeg" and (shape[-1] == 4 or spec.dtype != np.uint8):
        raise ValueError("JPEG holds 1 or 3 channels of uint8; use format='png'")
    return Tensor(shape, spec.dtype, len(shape) - 3, "image", image_options=options.items())
