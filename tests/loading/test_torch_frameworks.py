"""Whole jobs on several ranks: under Lightning, under Accelerate, and in the image example."""

import json
import re
from pathlib import Path

import pytest

import tfrio
from numbered import FEATURES, flat, ids, write_shards
from support import ROOT, require, run_python

require("torch", "torchdata", "lightning", "accelerate", "PIL")
pytestmark = pytest.mark.peer

RECORDS, STEPS = 96, 12
ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
RUN_FILE = "import runpy, sys; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"


class Job:
    def __init__(self, folder):
        self.paths = write_shards(folder, [61, 0, 2, RECORDS - 63])
        script = Path(__file__).with_name("framework_ranks.py")
        run_python(RUN_FILE, script, folder, *self.paths, env=ENVIRONMENT, timeout=600)
        self.ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]

    def check(self, scenario, orders, steps=slice(None)):
        """`orders` maps each of the trainer's epochs to the epoch whose batches it must have."""
        for rank, results in enumerate(self.ranks):
            loader = tfrio.Loader(self.paths, FEATURES, 4, shuffle=True, rank=rank, world_size=2)
            expected = []
            for epoch, order in orders.items():
                loader.set_epoch(order)
                expected += [[epoch, batch] for batch in ids(loader)]
            assert results[scenario] == expected[steps]

    def check_refused(self, scenario, words):
        assert [words in results[scenario] for results in self.ranks] == [True, True]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Job(tmp_path_factory.mktemp("job"))


@pytest.mark.parametrize("scenario", ["loader", "stateful"])
def test_lightning_gets_every_epoch_in_its_own_order(job, scenario):
    job.check(scenario, {0: 0, 1: 1, 2: 2})


@pytest.mark.parametrize(
    "scenario", ["loader from middle", "loader from middle by steps", "stateful from middle"]
)
def test_lightning_resumes_with_the_next_batch(job, scenario):
    job.check(scenario, {1: 1, 2: 2}, slice(3, None))


@pytest.mark.parametrize("limit", ["", " by steps"])
@pytest.mark.parametrize("moment", ["last_batch", "validation", "epoch_end"])
def test_lightning_resumes_with_the_next_epoch(job, moment, limit):
    # With `max_steps`, Lightning skips a number here in what it tells any sampler.
    order = 3 if limit and moment == "epoch_end" else 2
    job.check(f"loader from {moment}{limit}", {2: order})


def test_epochs_that_lightning_cuts_short_differ(job):
    for results in job.ranks:
        whole = results["loader"]
        expected = flat(whole[epoch * STEPS : epoch * STEPS + 2] for epoch in range(3))
        assert results["loader cut short"] == expected


@pytest.mark.parametrize("scenario", ["size 8 from middle", "size 2 from last_batch"])
def test_a_step_with_which_lightning_would_skip_records_is_refused(job, scenario):
    job.check_refused(scenario, "keep batch_size times the number of ranks at 8")


@pytest.mark.parametrize(
    "scenario",
    [
        "size 2 from middle",
        "size 8 from last_batch",
        "size 2 from epoch_end",
        "size 8 from epoch_end",
    ],
)
def test_any_other_step_gives_every_record_that_remained(job, scenario):
    moment = scenario.rpartition(" ")[2]
    resumed, expected = (
        sorted((epoch, n) for ranks in job.ranks for epoch, batch in ranks[name] for n in batch)
        for name in (scenario, f"loader from {moment}")
    )
    assert resumed == expected


def test_a_dataset_whose_epoch_is_never_set_goes_on_by_itself(job):
    job.check("dataset never set", {0: 0, 1: 1, 2: 2})


@pytest.mark.parametrize("workers", [0, 2])
def test_such_a_dataset_resumes_with_its_state(job, workers):
    job.check(f"{workers} unset workers from middle", {1: 1, 2: 2, 3: 3}, slice(3, None))
    job.check(f"{workers} unset workers from epoch_end", {2: 2, 3: 3})


@pytest.mark.parametrize(
    "scenario", ["dataset set late", "workers set late", "workers never set", "workers set early"]
)
def test_a_dataset_resumes_under_lightning(job, scenario):
    job.check(scenario, {2: 2})


def test_accelerate_gets_every_epoch_and_resumes(job):
    job.check("accelerate", {0: 0, 1: 1})
    job.check("accelerate resumed", {2: 2}, slice(3, None))


def test_a_dataloader_that_accelerate_did_not_prepare_keeps_to_its_rank(job):
    job.check("not prepared", {0: 0}, slice(2, None))


@pytest.mark.parametrize("scenario", ["prepared", "prepared workers", "prepared as advised"])
def test_a_dataloader_that_accelerate_prepared_gives_every_record_once(job, scenario):
    steps = flat(results[scenario] for results in job.ranks)
    epochs = [flat(batch for number, batch in steps if number == epoch) for epoch in range(2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(RECORDS))
    assert epochs[0] != epochs[1]
    for results in job.ranks:
        assert 2 * results[f"length of {scenario}"] == len(results[scenario])


WATCH_EXAMPLE = """
    import hashlib, os, sys
    from pathlib import Path

    sys.path.insert(0, sys.argv[1])
    import torch._dynamo  # Or else each rank would, for its optimizer.
    import train_images as example

    def learn(model, optimizer, batch, learn=example.learn):
        with open(folder / f"{os.getpid()}.log", "a") as log:
            for number, image in zip(batch["id"].tolist(), batch["image"].numpy()):
                print(number, hashlib.sha1(image.tobytes()).hexdigest(), file=log)
        return learn(model, optimizer, batch)

    example.learn = learn
    for name, launches in [("unbroken", [(2, None)]), ("resumed", [(2, 21), (3, None)])]:
        (folder := Path(sys.argv[2], name)).mkdir()
        example.write_shards(folder)
        for ranks, most_steps in launches:
            example.launch(folder, ranks, most_steps, "fork")
"""


def test_the_image_example_sees_the_same_pixels_after_resuming_on_three_ranks(tmp_path):
    output = run_python(WATCH_EXAMPLE, ROOT / "examples", tmp_path, env=ENVIRONMENT, timeout=600)
    logs = {name: list(tmp_path.glob(f"{name}/*.log")) for name in ("unbroken", "resumed")}
    unbroken, resumed = (
        sorted(flat(log.read_text().splitlines() for log in run)) for run in logs.values()
    )
    assert resumed == unbroken
    assert len(logs["resumed"]) == 2 + 3
    assert sorted(int(line.split()[0]) for line in resumed) == sorted([*range(500)] * 3)
    # There are 162 ways to crop and mirror, so few records look the same in two epochs.
    assert len(set(resumed)) > 1450
    assert "epoch 1 on 3 ranks" in output
    assert float(re.findall(r"loss (\S+)", output)[-1]) < 0.1
