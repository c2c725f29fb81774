"""Feed a Grain pipeline from TFRecord files."""

import tempfile

import grain
import numpy as np

import tfrio

FEATURES = {"id": tfrio.FixedLenFeature([], "int64")}


def read(paths: str) -> None:
    source = tfrio.Source(paths, FEATURES)

    # A Source is a Grain source as it is, one record at a time.
    print("a record:", grain.MapDataset.source(source).shuffle(seed=0)[0])

    # Batching the indices is much faster, since each batch is then one native call.
    batches = grain.MapDataset.range(len(source)).shuffle(seed=0).batch(64).map(source.batch)
    ids = np.concatenate([batch["id"] for batch in batches.to_iter_dataset()])
    print(f"{len(ids)} records, {len(np.unique(ids))} different")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with tfrio.ShardedWriter(f"{folder}/train", shards=4) as writer:
            writer.write_batch({"id": np.arange(1000)})
        read(f"{folder}/train@4")
