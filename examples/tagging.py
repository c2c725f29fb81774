"""BERT-style tagging data with a [tokens, characters] matrix, stored in two ways, read as int32."""

import tempfile
from pathlib import Path

import numpy as np

import tfrio

SENTENCES, TOKENS, CHARACTERS = 100, 128, 16

rng = np.random.default_rng(0)
char_ids = rng.integers(0, 100, (SENTENCES, TOKENS, CHARACTERS))
columns = {
    "input_ids": rng.integers(0, 30_522, (SENTENCES, TOKENS)),
    "input_mask": np.arange(TOKENS) < rng.integers(8, TOKENS, (SENTENCES, 1)),
    "tag_ids": rng.integers(0, 9, (SENTENCES, TOKENS)),
}
per_token = {name: tfrio.FixedLenFeature([TOKENS], "int32") for name in columns}

with tempfile.TemporaryDirectory() as folder:
    # Flat, in an Example: the matrix is one list, and the spec gives it its shape.
    path = Path(folder, "flat.tfrecord")
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch(columns | {"char_ids": char_ids})
    features = per_token | {"char_ids": tfrio.FixedLenFeature([TOKENS, CHARACTERS], "int32")}
    flat = next(tfrio.read_batches(path, features, batch_size=32))["char_ids"]

    # As a feature list, in a SequenceExample: a step for each token.
    path = Path(folder, "steps.tfrecord")
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_sequence_batch(columns, {"char_ids": char_ids})
    steps = {"char_ids": tfrio.FixedLenSequenceFeature([CHARACTERS], "int32")}
    context, sequences, lengths = next(
        tfrio.read_batches(path, per_token, batch_size=32, sequence_features=steps)
    )

for name, batch in {"flat": flat, "feature list": sequences["char_ids"]}.items():
    assert np.array_equal(batch, char_ids[:32])
    print(f"{name}: {batch.dtype} {batch.shape}")
