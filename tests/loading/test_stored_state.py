"""A state that a release saved must resume in every later one, so these files never change."""

import json
from pathlib import Path

import pytest

import tfrio
from numbered import FEATURES, ids, write_shards
from tfrio._loader.sizing import old_block_length


def cases(version):
    path = Path(__file__).with_name(f"states_v{version}.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("case", cases(1), ids=lambda case: "-".join(case["options"]))
def test_a_saved_state_gives_the_batches_that_remained(tmp_path, case):
    loader = tfrio.Loader(write_shards(tmp_path, [11, 0, 6, 13]), FEATURES, 4, **case["options"])
    loader.load_state_dict(case["state"])
    assert ids(loader) == case["rest"]


def version_2_loader(folder, case):
    source = tfrio.Source(write_shards(folder, [41, 0, 6, 53]), FEATURES)
    data = {"whole": source, "subset": source[90:3:-2]}.get(case["data"]) or tfrio.Mix(
        [source[:70], source[70:75], source[75:]], [3, 1, 2], length=80
    )

    def transform(example, rng):
        return {"id": (example["id"], rng.bit_generator.random_raw() % 100)}

    return tfrio.Loader(data, transform=transform, **case["options"])


@pytest.mark.parametrize("case", cases(2), ids=lambda case: case["data"])
def test_a_version_2_state_gives_the_batches_and_randomness_that_remained(tmp_path, case):
    loader = version_2_loader(tmp_path, case)
    loader.load_state_dict(case["state"])
    assert [[part.tolist() for part in batch["id"]] for batch in loader] == case["rest"]


@pytest.mark.parametrize(
    ("window", "records", "blocks"),
    [
        (250_000, 10**7, [3145, 3145]),
        (8000, 10**7, [1142, 2000]),
        (1500, 10**7, [393, 393]),
        (320, 10**7, [106, 106]),
        (320, 10**4, [10, 10]),
        (10**6, 12_000, [1000, 1000]),
    ],
)
def test_blocks_keep_their_length(window, records, blocks):
    assert [old_block_length(window, records, 1000, kind) for kind in (False, True)] == blocks
