"""Run the code of docs/recipes.md, and save what each framework was given.

Imports are most of the time, so one process runs it all, and forks the two ranks.
A record is known by its first token.
"""

import json
import logging
import os
import socket
import sys
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from unittest import mock

import torch
import transformers

import tfrio
from manual import blocks
from support import ROOT

WRITING, JAX, KERAS, TRAINER, FILTERING, BUCKETING = blocks(ROOT / "docs/recipes.md", "python")
page = {"__name__": "__main__"}


def ids(tokens):
    return tokens[:, 0].tolist()


@contextmanager
def watching(owner, method, watch):
    original = getattr(owner, method)

    def watched(self, *arguments):
        watch(*arguments)
        return original(self, *arguments)

    with mock.patch.object(owner, method, watched):
        yield


def writing():
    exec(WRITING, page)
    stored = [{name: value.tolist() for name, value in item.items()} for item in page["source"]]
    return {"given": list(page["dataset"]), "stored": stored}


def jax_loop():
    import jax

    log = BufferingHandler(capacity=10_000)
    logging.getLogger("jax").addHandler(log)
    with jax.log_compiles():
        exec(JAX, page)
    messages = [record.getMessage() for record in log.buffer]
    page["loader"].set_epoch(0)
    return {
        "compilations": sum(text.startswith("Compiling jit(update)") for text in messages),
        "weights": page["weights"].tolist(),
        "batches": [
            [part.tolist() for part in batch] for _ in range(2) for batch in page["loader"]
        ],
    }


def keras_fit():
    import jax
    import keras

    trained, tested = [], []

    def noting_in(seen):
        def note(state, data):
            jax.debug.callback(lambda tokens: seen.append(ids(tokens)), data[0], ordered=True)

        return note

    with (
        watching(keras.Model, "train_step", noting_in(trained)),
        watching(keras.Model, "test_step", noting_in(tested)),
    ):
        exec(KERAS, page)
        model, loader = page["model"], page["loader"]
        loader.set_epoch(2)
        model.fit(
            loader.repeat(), steps_per_epoch=len(loader), initial_epoch=2, epochs=3, shuffle=False
        )
        jax.effects_barrier()
    return {"trained": trained, "tested": tested}


def batches_of(train, *arguments, **options):
    seen = []

    def note(model, inputs, count):
        seen.append(ids(inputs["input_ids"]))

    with watching(transformers.Trainer, "training_step", note):
        train(*arguments, **options)
    return seen


def trainer_runs(folder):
    """The page's two runs; then new trainers that accumulate gradients and read a window."""

    def train(checkpoint=None):
        args = transformers.TrainingArguments(
            folder,
            num_train_epochs=3,
            save_steps=1,
            gradient_accumulation_steps=3,
            report_to="none",
        )
        loader = tfrio.torch.Loader(
            "compressed", page["features"], 16, shuffle_window=20, batch_transform=page["inputs"]
        )
        trainer = page["LoaderTrainer"](
            page["bert"], args, train_dataset=loader, callbacks=[page["SaveLoader"]]
        )
        trainer.train(checkpoint and f"{folder}/checkpoint-{checkpoint}")

    return {
        "page": batches_of(exec, TRAINER, page),
        "whole": batches_of(train),
        "resumed": [batches_of(train, checkpoint) for checkpoint in (1, 2, 3, 4)],
    }


def run_rank(rank, port):
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), ACCELERATE_USE_CPU="true")
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    Path(f"{rank}.json").write_text(json.dumps(trainer_runs("shared")))
    torch.distributed.destroy_process_group()


def trainer():
    with tfrio.TFRecordWriter("compressed", "GZIP") as writer:
        for payload in tfrio.read_records("reviews"):
            writer.write(payload)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # These import lazily, and the ranks are to share that work.
    _ = transformers.Trainer, transformers.BertForSequenceClassification
    torch.multiprocessing.start_processes(run_rank, (port,), 2, start_method="fork")
    ranks = [json.loads(Path(f"{rank}.json").read_text()) for rank in range(2)]
    return {"1": [trainer_runs("alone")], "2": ranks}


def filtering():
    exec(FILTERING, page)
    return [item["tokens"].tolist() for item in page["long_reviews"]]


def bucketing():
    exec(BUCKETING, page)
    return [[batch["tokens"].to_list() for batch in page["bucketed"](n, 8)] for n in (0, 1, 0)]


if __name__ == "__main__":
    # Keras would take seconds to import it, and no recipe needs it.
    sys.modules["tensorflow"] = None
    # The ranks are forked before JAX starts its threads.
    recipes = [writing, trainer, jax_loop, keras_fit, filtering, bucketing]
    Path("seen.json").write_text(json.dumps({recipe.__name__: recipe() for recipe in recipes}))
