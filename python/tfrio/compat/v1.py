"""`import tfrio.compat.v1 as tf`: the names of `tfrio.compat`, with TensorFlow 1's `resize`."""

from tfrio import compat as _v2
from tfrio.compat import *  # noqa: F403
from tfrio.compat import __all__, __getattr__, __version__  # noqa: F401
from tfrio.compat._coverage import Namespace

image = Namespace(  # type: ignore[assignment]
    _owner="tf.image",
    **{name: getattr(_v2.image, name) for name in _v2.image.__all__}
    | {"resize": _v2.image.resize_images},
)
