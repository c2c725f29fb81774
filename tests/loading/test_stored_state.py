"""A state that a release saved must resume in every later one, so these files never change."""

import json
from pathlib import Path

import pytest

import tfrio
from numbered import FEATURES, ids, write_shards

CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("states_v1.jsonl").read_text().splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(case["options"]))
def test_a_saved_state_gives_the_batches_that_remained(tmp_path, case):
    loader = tfrio.Loader(write_shards(tmp_path, [11, 0, 6, 13]), FEATURES, 4, **case["options"])
    loader.load_state_dict(case["state"])
    assert ids(loader) == case["rest"]
