"""The recipes of docs/recipes.md give the real frameworks the right records."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from numbered import flat
from support import ROOT, require

require("accelerate", "datasets", "jax", "keras", "torch", "transformers")
pytestmark = [pytest.mark.peer, pytest.mark.slow]

EVERY_RECORD = list(range(1, 101))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    search_path = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {
        "PYTHONPATH": os.pathsep.join(search_path),
        "CUDA_VISIBLE_DEVICES": "",
        "HF_HOME": str(folder / "hub"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        "JAX_PLATFORMS": "cpu",
        "KERAS_BACKEND": "jax",
        "KERAS_HOME": str(folder / "keras"),
        "OMP_NUM_THREADS": "1",
    }
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("run_recipes.py")],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads((folder / "seen.json").read_text())


def assert_are_epochs(records, count, expected):
    """Each epoch has each record once, in an order of its own."""
    epochs = np.reshape(records, (count, -1)).tolist()
    assert [sorted(epoch) for epoch in epochs] == [sorted(expected)] * count
    assert len(set(map(tuple, epochs))) == count


def stored_ids(seen):
    return [row["tokens"][0] for row in seen["writing"]["stored"]]


def test_a_shuffled_dataset_is_written_in_its_own_order(seen):
    assert seen["writing"]["stored"] == seen["writing"]["given"]
    assert stored_ids(seen) != sorted(stored_ids(seen)) == EVERY_RECORD


def test_jax_compiles_once_and_masks_the_padding(seen):
    assert seen["jax_loop"]["compilations"] == 1
    batches = [list(map(np.array, batch)) for batch in seen["jax_loop"]["batches"]]
    assert [tokens.shape for tokens, _, _ in batches] == [(32, 16)] * 8
    assert_are_epochs(flat(tokens[mask, 0] for tokens, _, mask in batches), 2, EVERY_RECORD)

    # The same descent with no padding. Record n is the token n, repeated.
    weights = np.zeros(101)
    for tokens, _, mask in batches:
        n = tokens[mask, 0]
        lengths, labels = (n - 1) % 16 + 1, (n - 1) % 2
        weights[n] -= 0.01 * 2 * (weights[n] * lengths - labels) * lengths / len(n)
    np.testing.assert_allclose(seen["jax_loop"]["weights"], weights, rtol=1e-4)


def test_keras_trains_on_whole_epochs_and_resumes_at_one(seen):
    trained = seen["keras_fit"]["trained"]
    assert list(map(len, trained)) == [32, 32, 16] * 4
    assert_are_epochs(flat(trained[:9]), 3, stored_ids(seen)[:80])
    assert trained[9:] == trained[6:9]


def test_keras_validates_on_each_record_once_an_epoch(seen):
    held_out = stored_ids(seen)[80:]
    assert seen["keras_fit"]["tested"] == [held_out[:8], held_out[8:16], held_out[16:]] * 3


@pytest.mark.parametrize(("ranks", "steps"), [("1", 26), ("2", 14)])
def test_the_trainer_resumes_with_the_next_batch(seen, ranks, steps):
    runs = [rank["page"] for rank in seen["trainer"][ranks]]
    whole = [flat(step) for step in zip(*runs, strict=True)][:steps]
    assert_are_epochs(flat(whole), 2, EVERY_RECORD)
    for run in runs:
        assert run[steps:] == run[10:steps]


# An epoch is 7 batches on one rank and 4 on two, and a step takes 3 of them or the epoch's rest.
@pytest.mark.parametrize(("ranks", "batches_done"), [("1", [3, 6, 7, 10]), ("2", [3, 4, 7, 8])])
def test_a_new_trainer_resumes_within_and_between_epochs(seen, ranks, batches_done):
    runs = seen["trainer"][ranks]
    whole = [flat(step) for step in zip(*(run["whole"] for run in runs), strict=True)]
    assert_are_epochs(flat(whole), 3, EVERY_RECORD)
    for run in runs:
        assert run["resumed"] == [run["whole"][done:] for done in batches_done]


def test_a_mask_keeps_the_records_that_pass(seen):
    rows = [row["tokens"] for row in seen["writing"]["given"]]
    assert seen["filtering"] == [row for row in rows if len(row) > 8]
    assert len(seen["filtering"]) == 48


def test_buckets_hold_like_lengths_in_a_new_order_each_epoch(seen):
    first, second, first_again = seen["bucketing"]
    assert first == first_again
    assert_are_epochs([row[0] for row in flat(first + second)], 2, EVERY_RECORD)
    for epoch in (first, second):
        assert list(map(len, epoch)) == [8] * 12 + [4]
        buckets = [[len(row) // 4 for row in batch] for batch in epoch]
        assert buckets != sorted(buckets)
        assert flat(sorted(buckets)) == sorted(flat(buckets))
