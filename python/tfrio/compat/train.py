"""`tf.train`: the messages that records hold, and the input queues of TensorFlow 1."""

from tfrio.compat import _queues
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

# `import *` brings the messages alone, and so cannot replace a script's own `batch`.
__all__ = [
    "BytesList", "Example", "Feature", "FeatureList", "FeatureLists", "Features", "FloatList",
    "Int64List", "SequenceExample",
]  # fmt: skip
__getattr__ = module_getattr("tf.train")

Coordinator = _queues.Coordinator
batch = _queues.batch
match_filenames_once = _queues.match_filenames_once
shuffle_batch = _queues.shuffle_batch
start_queue_runners = _queues.start_queue_runners
string_input_producer = _queues.string_input_producer
