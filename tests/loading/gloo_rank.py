"""One of two ranks, which all-reduce at every step. It prints the batches that it got."""

import itertools
import json
import sys

import torch
import torch.distributed as dist
from torchdata.stateful_dataloader import StatefulDataLoader

import tfrio
import tfrio.torch


def train(batches):
    steps = []
    for batch in batches:
        records = torch.tensor(len(batch["id"]))
        dist.all_reduce(records)
        steps.append([batch["id"].tolist(), int(records)])
    return steps


def interrupted_and_whole(dataset, method):
    def loader(method="fork"):
        return StatefulDataLoader(
            dataset, batch_size=None, num_workers=2, multiprocessing_context=method
        )

    first, second = loader(), loader(method)
    before = train(itertools.islice(first, 5))
    second.load_state_dict(first.state_dict())
    after = train(second)
    dataset.set_epoch(0)
    return {"before": before, "after": after, "whole": train(loader())}


if __name__ == "__main__":
    rendezvous, rank, *paths = sys.argv[1:]
    features = {"id": tfrio.FixedLenFeature([], "int64")}
    # Made before the group exists, as some trainers do.
    permuted = tfrio.torch.Dataset(paths, features, 4, shuffle=True)
    dist.init_process_group("gloo", f"file://{rendezvous}", rank=int(rank), world_size=2)
    buffered = tfrio.torch.Dataset(paths, features, 4, shuffle_buffer=8)
    results = {
        "shuffle": interrupted_and_whole(permuted, "spawn"),
        "shuffle_buffer": interrupted_and_whole(buffered, "fork"),
    }
    dist.destroy_process_group()
    print(json.dumps(results))
