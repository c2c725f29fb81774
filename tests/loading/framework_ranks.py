"""Two ranks run scenarios under Lightning and Accelerate, and save the batches that they got.

The ranks are forked after the imports, which are most of the time.
"""

import itertools
import json
import os
import socket
import sys
from pathlib import Path

import lightning
import torch
import torch.distributed as dist
from accelerate import Accelerator, skip_first_batches
from lightning.pytorch.plugins.environments import TorchElasticEnvironment
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import tfrio
import tfrio.torch

FEATURES = {"id": tfrio.FixedLenFeature([], "int64"), "ragged": tfrio.RaggedFeature("int64")}
ID = {"id": FEATURES["id"]}
BATCH_SIZE, EPOCHS, STEPS = 4, 3, 12


class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.bag = torch.nn.EmbeddingBag(2, 1, include_last_offset=True)
        self.seen = []

    def training_step(self, batch):
        self.seen.append([self.current_epoch, batch["id"].tolist()])
        if "ragged" in batch:
            return self.bag(batch["ragged"].values, batch["ragged"].row_splits).sum()
        return self.bag.weight.sum()

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class DatasetTask(Task):
    """It calls `set_epoch` in the hook that it is told to."""

    def __init__(self, paths, kind, workers, hook):
        super().__init__()
        self.dataset = tfrio.torch.Dataset(paths, ID, BATCH_SIZE, shuffle=True)
        self.loader = kind(self.dataset, batch_size=None, num_workers=workers)
        self.hook = hook

    def train_dataloader(self):
        if self.hook == "train_dataloader":
            self.dataset.set_epoch(self.current_epoch)
        return self.loader

    def on_train_epoch_start(self):
        if self.hook == "on_train_epoch_start":
            self.dataset.set_epoch(self.current_epoch)


class Checkpoints(lightning.Callback):
    """Save in epoch 1, at each kind of moment that `ModelCheckpoint` does."""

    def __init__(self, folder):
        self.folder = folder

    def save(self, trainer, name):
        if trainer.current_epoch == 1:
            trainer.save_checkpoint(self.folder / f"{name}.ckpt")

    def on_train_batch_end(self, trainer, task, outputs, batch, batch_idx):
        if batch_idx == 2 or trainer.is_last_batch:
            self.save(trainer, "last_batch" if trainer.is_last_batch else "middle")

    def on_validation_end(self, trainer, task):
        self.save(trainer, "validation")

    def on_train_epoch_end(self, trainer, task):
        self.save(trainer, "epoch_end")


def fit(task, *loaders, resume=None, **options):
    options.setdefault("max_epochs", -1 if "max_steps" in options else EPOCHS)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        plugins=TorchElasticEnvironment(),
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    try:
        trainer.fit(task, *loaders, ckpt_path=resume)
    except (RuntimeError, ValueError) as error:
        return str(error)
    return task.seen


def lightning_scenarios(folder, paths):
    def with_loader(size=BATCH_SIZE, **options):
        loaders = [tfrio.torch.Loader(paths, FEATURES, size, shuffle=s) for s in (True, False)]
        return fit(Task(), *loaders, **options)

    def with_dataset(kind, workers, hook, **options):
        options["reload_dataloaders_every_n_epochs"] = int(hook == "train_dataloader")
        return fit(DatasetTask(paths, kind, workers, hook), limit_val_batches=0, **options)

    # This first loader is made before Lightning makes the process group.
    yield "loader", with_loader(callbacks=Checkpoints(folder))
    for moment in ("middle", "last_batch", "validation", "epoch_end"):
        yield f"loader from {moment}", with_loader(resume=folder / f"{moment}.ckpt")
        yield (
            f"loader from {moment} by steps",
            with_loader(resume=folder / f"{moment}.ckpt", max_steps=EPOCHS * STEPS),
        )
    for moment in ("middle", "last_batch", "epoch_end"):
        for size in (2, 8):
            yield f"size {size} from {moment}", with_loader(size, resume=folder / f"{moment}.ckpt")
    yield "loader cut short", with_loader(limit_train_batches=2)

    late, early = "on_train_epoch_start", "train_dataloader"
    ended = folder / "epoch_end.ckpt"
    yield "dataset never set", with_dataset(DataLoader, 2, None)
    yield "dataset set late", with_dataset(DataLoader, 0, late, resume=ended)
    yield "workers set late", with_dataset(DataLoader, 2, late, resume=ended)
    yield "workers never set", with_dataset(DataLoader, 2, None, resume=ended)
    yield "workers set early", with_dataset(DataLoader, 2, early, resume=ended)
    saving = Checkpoints(folder / "stateful")
    yield "stateful", with_dataset(StatefulDataLoader, 2, early, callbacks=saving)
    middle = saving.folder / "middle.ckpt"
    yield "stateful from middle", with_dataset(StatefulDataLoader, 2, early, resume=middle)
    for workers in (0, 2):
        saving = Checkpoints(folder / f"unset {workers}")
        with_dataset(StatefulDataLoader, workers, None, callbacks=saving)
        for moment in ("middle", "epoch_end"):
            saved = saving.folder / f"{moment}.ckpt"
            steps = with_dataset(StatefulDataLoader, workers, None, resume=saved, max_epochs=4)
            yield f"{workers} unset workers from {moment}", steps


def accelerate_scenarios(folder, paths):
    def two_epochs(loader):
        return [[epoch, batch["id"].tolist()] for epoch in range(2) for batch in loader]

    def registered_loader():
        accelerator = Accelerator(cpu=True)
        loader = tfrio.torch.Loader(
            paths, FEATURES, BATCH_SIZE, shuffle=True, device=accelerator.device
        )
        accelerator.register_for_checkpointing(loader)
        return accelerator, accelerator.prepare(loader)

    accelerator, loader = registered_loader()
    yield "accelerate", two_epochs(loader)
    list(itertools.islice(loader, 3))
    accelerator.save_state(folder / "accelerate")
    accelerator.wait_for_everyone()
    accelerator, loader = registered_loader()
    accelerator.load_state(folder / "accelerate")
    yield "accelerate resumed", [[2, batch["id"].tolist()] for batch in loader]

    loader = DataLoader(tfrio.torch.Dataset(paths, ID, BATCH_SIZE, shuffle=True), None)
    yield "not prepared", [[0, batch["id"].tolist()] for batch in skip_first_batches(loader, 2)]

    for name, workers, ranks in [
        ("prepared", 0, {}),
        ("prepared workers", 2, {}),
        ("prepared as advised", 0, {"rank": 0, "world_size": 1}),
    ]:
        dataset = tfrio.torch.Dataset(paths, ID, BATCH_SIZE, shuffle=True, **ranks)
        loader = accelerator.prepare(DataLoader(dataset, None, num_workers=workers))
        yield f"length of {name}", len(loader)
        yield name, two_epochs(loader)


def run_rank(rank, folder, paths):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    torch.set_num_threads(1)
    results = dict(lightning_scenarios(folder, paths)) | dict(accelerate_scenarios(folder, paths))
    dist.destroy_process_group()
    (folder / f"{rank}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    folder, *paths = sys.argv[1:]
    with socket.create_server(("127.0.0.1", 0)) as free:
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(free.getsockname()[1]))
    os.environ.update(WORLD_SIZE="2", LOCAL_WORLD_SIZE="2", GROUP_RANK="0")
    torch.multiprocessing.start_processes(run_rank, (Path(folder), paths), 2, start_method="fork")
