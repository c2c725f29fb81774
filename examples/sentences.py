"""Sentences as raw int32 bytes, from several files, in shuffled batches over several epochs."""

import tempfile

import numpy as np

import tfrio

FILES, SENTENCES_PER_FILE, WORDS = 3, 200, 40

features = {
    "sent_raw": tfrio.RawFeature([WORDS], "int32"),
    "label": tfrio.FixedLenFeature([], "int64"),
}
rng = np.random.default_rng(0)

with tempfile.TemporaryDirectory() as folder:
    for part in range(FILES):
        sentences = rng.integers(0, 20_000, (SENTENCES_PER_FILE, WORDS))
        labels = rng.integers(0, 2, SENTENCES_PER_FILE)
        with tfrio.TFRecordWriter(f"{folder}/part-{part}.tfrecord", features=features) as writer:
            writer.write_batch({"sent_raw": sentences, "label": labels})

    loader = tfrio.Loader(f"{folder}/part-*.tfrecord", features, batch_size=64, shuffle=True)
    for epoch in range(3):
        loader.set_epoch(epoch)
        batches = [batch["sent_raw"] for batch in loader]  # Each is int32, [batch, WORDS].
        print(f"epoch {epoch}: {sum(map(len, batches))} sentences, the first {batches[0][0, :4]}")
