"""Store tensors of several ranks in one record, and read them back with their shapes."""

import tempfile
from pathlib import Path

import numpy as np

import tfrio

tensors = {
    "scalar": np.float32(0.5),
    "vector": np.array([1.0, 2.0, 3.0], np.float32),
    "matrix": np.array([[1, 2, 3], [4, 5, 6]], np.int32),
    "image": np.random.default_rng(0).integers(0, 256, (806, 806, 3), dtype=np.uint8),
}
# One schema serves both directions. A ShapedFeature keeps the shape in the record.
features = {
    "scalar": tfrio.FixedLenFeature([], "float32"),
    "vector": tfrio.ShapedFeature("float32"),
    "matrix": tfrio.ShapedFeature("int32"),
    "image": tfrio.ShapedFeature("uint8", raw=True),
}

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "tensors.tfrecord")
    with tfrio.TFRecordWriter(path, features=features) as writer:
        writer.write_example(tensors)

    for example in tfrio.read_examples(path, features):
        for name, tensor in example.items():
            assert np.array_equal(tensor, tensors[name])
            print(f"{name}: {tensor.dtype} {tensor.shape}")
