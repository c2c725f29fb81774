"""`tf.train`: the messages that records hold."""

from tfrio.compat._coverage import module_getattr
from tfrio.proto import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)

__all__ = [
    "BytesList",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "SequenceExample",
]
__getattr__ = module_getattr("tf.train", __all__)
