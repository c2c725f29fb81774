"""`tfds.write`. What the real TFDS reads of its folders is in test_against_tfds.py."""

import contextlib
import itertools
import json
import os
import pickle
import shutil

import numpy as np
import pytest

import tfrio
from s3_server import s3_options  # noqa: F401
from tfrio import FixedLenFeature, ImageFeature
from tfrio.tfds import Steps, info, load

INTEGER = FixedLenFeature([], "int64")
IDS = {"id": INTEGER}
STEP = {"image": ImageFeature((8, 8, 3), format="jpeg"), "action": FixedLenFeature([2], "float32")}
EPISODES = {"id": INTEGER, "steps": Steps(STEP)}


def write(folder, splits, features=IDS, **options):
    return tfrio.tfds.write(folder, splits, features, **{"processes": 1} | options)


def with_id(number):
    return {"id": number}


def episode(number):
    images = np.random.default_rng(number).integers(0, 256, (3, 8, 8, 3), np.uint8)
    return {"id": number, "steps": [{"image": one, "action": [number, 1]} for one in images]}


def ids(folder, split, **options):
    return [record["id"] for record in load(folder, split, **options)]


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.is_file()
    }


def records(source):
    return [source.record(number) for number in range(len(source))]


def never(item):
    pytest.fail("work has started")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def robot(tmp_path):
    write(tmp_path / "robot", {"train": range(6)}, EPISODES, make=episode)
    return tmp_path / "robot"


def test_the_bytes_do_not_depend_on_the_processes(robot, folder):
    # The workers could not import this module to find `episode`.
    made = [episode(number) for number in range(6)]
    found = write(
        folder, {"train": range(6)}, EPISODES, make=lambda n: made[n], name="robot", processes=2
    )
    assert contents(folder) == contents(robot)
    assert found == info(folder) and found[:3] == ("robot", "1.0.0", {"train": 6})
    assert [path.name for path in folder.iterdir()] == ["1.0.0"]
    assert load(folder, "train")[4]["steps"]["action"].tolist() == [[4, 1]] * 3


def test_an_iterable_needs_no_length(folder):
    write(folder, {"train": iter(range(5))}, make=with_id, version="2.10.0")
    assert ids(folder / "2.10.0", "train") == [0, 1, 2, 3, 4]


@pytest.mark.peer
def test_a_store_gets_splits_too(s3_options):  # noqa: F811
    url, store = "s3://bucket/sets/my-data", {"storage_options": s3_options}
    write(url, {"train": range(4), "test": [7]}, make=with_id, **store)
    assert write(url, {"train": [9]}, make=with_id, **store).name == "my_data"
    assert ids(url, "all", **store) == [9, 7]


# Steps.


def test_steps_are_a_list_of_dicts_or_a_dict_of_arrays():
    listed = episode(1)
    stacked = {key: np.array([step[key] for step in listed["steps"]]) for key in STEP}
    record = tfrio.encode_example({"id": 1, "steps": stacked}, pickle.loads(pickle.dumps(EPISODES)))
    assert record == tfrio.encode_example(listed, EPISODES)


def test_an_episode_whose_features_differ_in_steps_is_refused(folder):
    steps = {"image": np.zeros((3, 8, 8, 3), np.uint8), "action": np.zeros((2, 2))}
    with pytest.raises(ValueError, match="'steps/image' has 3, and 'steps/action' has 2"):
        write(folder, {"train": [{"id": 0, "steps": steps}]}, EPISODES)
    assert list(folder.iterdir()) == []


def test_a_feature_can_be_added_to_the_steps_of_a_folder(robot, folder):
    def rewarded(one):
        return one | {"steps": one["steps"] | {"reward": [0, 0, 1]}}

    features, source = info(robot).features, load(robot, "train", decode_images=False)
    wider = features | {"steps": features["steps"] | Steps({"reward": INTEGER})}
    assert type(write(folder, {"train": source}, wider, make=rewarded).features["steps"]) is Steps
    steps = load(folder, "train", decode_images=False)[5]["steps"]
    assert steps["reward"].tolist() == [0, 0, 1]
    assert steps["image"].tolist() == source[5]["steps"]["image"].tolist()
    for spec, message in [(INTEGER, "lacks the axis"), (STEP["action"], "differ in their steps")]:
        with pytest.raises(ValueError, match=message):
            write(folder, {"train": [0]}, {"steps": features["steps"] | {"a": spec}}, make=never)


# Copying.


@pytest.mark.parametrize("decode_images", [True, False])
def test_a_subset_is_copied_without_decoding(robot, folder, monkeypatch, decode_images):
    monkeypatch.setattr(ImageFeature, "_assemble", never)
    monkeypatch.setattr(tfrio.RaggedFeature, "_assemble", never)
    subset = load(robot, "train", decode_images=decode_images)[[5, 0, 2]]
    write(folder, {"train": subset}, info(robot).features)
    assert records(load(folder, "train")) == records(subset)


def test_features_that_were_not_loaded_are_not_copied(robot, folder):
    subset = load(robot, "train[2:]", keys=["steps/image"])
    write(folder, {"train": subset}, subset.features)
    copy, original = (
        tfrio.decode_example(one.record(0)) for one in (load(folder, "train"), subset)
    )
    assert list(copy) == ["steps/image"]
    assert copy["steps/image"].tolist() == original["steps/image"].tolist()


@pytest.mark.parametrize("decode_images", [True, False])
def test_a_source_with_other_specs_is_converted(robot, folder, decode_images):
    features = {
        "id": INTEGER,
        "steps": Steps(STEP | {"image": ImageFeature((4, 4, 3), fit="crop")}),
    }
    write(folder, {"train": load(robot, "train", decode_images=decode_images)}, features)
    assert load(folder, "train")[1]["steps"]["image"].shape == (3, 4, 4, 3)


def test_a_source_that_does_not_fit_is_refused(robot, folder):
    with pytest.raises(ValueError, match="not in the schema"):
        write(folder, {"train": load(robot, "train")})


# A folder that exists.


def test_a_second_call_adds_and_replaces_splits(folder):
    labels = {"id": list("abcdefghij")}
    write(folder, {"train": range(9), "test": [1]}, make=with_id, labels=labels, shards=3)
    metadata = folder / "1.0.0/dataset_info.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"citation": "Mine"}))
    found = write(folder, {"train": ["c", "d"], "val": ["e"]}, make=with_id)
    assert (found.splits, found.labels) == ({"train": 2, "test": 1, "val": 1}, labels)
    assert ids(folder, "all") == [2, 3, 1, 4]
    assert len(list(folder.glob("*/*-train.*"))) == 1
    assert json.loads(metadata.read_text())["citation"] == "Mine"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": {"id": tfrio.RaggedFeature("int64")}}, "the spec of 'id'"),
        ({"features": IDS | {"more": INTEGER}}, "the spec of 'more'"),
        ({"labels": {"id": ["b", "a"]}}, "the labels of 'id'"),
        ({"name": "other"}, "the name"),
    ],
)
def test_the_splits_that_stay_keep_their_meaning(folder, change, message):
    write(folder, {"train": [0]}, make=with_id, labels={"id": ["a", "b"]})
    before = contents(folder)
    with pytest.raises(ValueError, match=message):
        write(folder, {"test": [0]}, make=never, **change)
    assert contents(folder) == before


def test_replacing_every_split_leaves_nothing_of_the_old(folder, tmp_path):
    write(folder, {"train": [0]}, make=with_id, labels={"id": ["a", "b"]}, name="old")
    for each in (folder, tmp_path / "fresh"):
        write(each, {"train": [5]}, make=with_id, name="new")
    assert contents(folder) == contents(tmp_path / "fresh")


def test_a_folder_can_be_filtered_in_place(robot):
    write(robot, {"train": load(robot, "train")[::2]}, info(robot).features)
    assert ids(robot, "train") == [0, 2, 4]


def test_a_split_that_another_job_adds_meanwhile_stays(folder):
    def make(number):
        write(folder, {"test": [7]}, make=with_id)
        return with_id(number)

    assert write(folder, {"train": [1]}, make=make).splits == {"test": 1, "train": 1}


def test_a_failure_publishes_nothing_and_can_be_resumed(folder, tmp_path):
    log, mended = tmp_path / "log", tmp_path / "mended"

    def make(number):
        if number == 5 and not mended.exists():
            raise KeyError(number)
        with log.open("a") as file:
            file.write(str(number))
        return with_id(number)

    splits = {"train": range(4), "test": range(4, 6)}
    with pytest.raises(KeyError):
        write(folder, splits, make=make, shards=2)
    assert not (folder / "1.0.0").exists()
    mended.touch()
    write(folder, splits, make=make, shards=2, resume=True)
    assert log.read_text() == "012345"
    assert ids(folder, "all") == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("splits", [["train"], ["train", "test"]])
def test_a_publication_that_stops_at_any_rename_loses_no_split(tmp_path, monkeypatch, splits):
    folder, killed = tmp_path / "live/data", tmp_path / "killed/data"
    write(folder, {"train": range(4), "test": [7]}, make=with_id)
    before, replace = contents(folder), os.replace
    new = dict.fromkeys(splits, (8, 9))

    def stopping_at(last):
        renames = itertools.count()

        def rename(*paths):
            replace(*paths)
            if next(renames) == last:
                # This is what a kill would leave.
                shutil.copytree(folder / "1.0.0", killed / "1.0.0")
                raise KeyboardInterrupt

        return rename

    for last in itertools.count():
        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(os, "replace", stopping_at(last))
            write(folder, new, make=with_id)
            break
        assert {path: data for path, data in contents(folder).items() if path in before} == before
        assert len(list(folder.glob("1.0.0/*"))) == len(before)
        write(killed, new, make=with_id)
        assert ids(killed, "train+test") == [8, 9, *new.get("test", [7])]
        shutil.rmtree(killed)
    assert last >= 5


# What is refused.


@pytest.mark.parametrize(
    "spec",
    [
        tfrio.SparseFeature("i", "v", "float32", 9),
        tfrio.ShapedFeature("float32"),
        FixedLenFeature([], "int64", default_value=0),
        ImageFeature((4, 4, 2)),
        ImageFeature((4, 4, 4), format="jpeg"),
    ],
    ids=repr,
)
def test_a_spec_that_tfds_lacks_is_named_before_any_work(folder, spec):
    with pytest.raises(ValueError, match="feature 'a/b' cannot be written for TFDS"):
        write(folder, {"train": [0]}, {"a": {"b": spec}}, make=never)
    with pytest.raises(ValueError, match="feature 'a/b' cannot be written for TFDS"):
        Steps({"a": {"b": spec}})
    assert not folder.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"splits": [0]}, "splits must map"),
        ({"splits": {}}, "splits is empty"),
        ({"splits": {"all": [0]}}, "split's name"),
        ({"splits": {"../a": [0]}}, "split's name"),
        ({"version": "1.0"}, "three numbers"),
        ({"name": "a/b"}, "name must be"),
        ({"features": {}}, "schema is empty"),
        ({"labels": ["a"]}, "labels must map"),
        ({"labels": {"label": ["a"]}}, "labels has 'label'"),
        ({"labels": {"id": "ab"}}, "list of names"),
        ({"labels": {"id": [0, 1]}}, "must hold str"),
        ({"labels": {"id": ["a", "a"]}}, "more than once"),
        ({"labels": {"id": ["a\nb"]}}, "one line"),
        ({"labels": {"x": ["a"]}, "features": {"x": STEP["action"]}}, "'x' cannot have labels"),
        (
            {"labels": {"a/b": ["a"], "a.b": ["b"]}, "features": {"a/b": INTEGER, "a.b": INTEGER}},
            "another feature has a.b.labels.txt",
        ),
    ],
)
def test_bad_arguments_are_refused_before_any_work(folder, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        write(folder, **{"splits": {"train": [0]}, "make": never} | arguments)
    assert not folder.exists()


def test_a_versions_folder_is_not_taken_for_the_data_sets(robot):
    with pytest.raises(ValueError, match="give the one above it"):
        write(robot / "1.0.0", {"train": [0]}, make=never)
    with pytest.raises(ValueError, match="pass name="):
        write(robot / "2.0.0", {"train": [0]}, make=never)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"id": 2}, "2 is none of its 2 classes"),
        ({"id": "c"}, "'c' is none of its classes"),
        (({"id": 0}, {"list": [1]}), "'list' is not in the schema"),
        (None, "'train' gave no records"),
    ],
)
def test_a_record_that_tfds_would_misread_is_refused(folder, item, message):
    with pytest.raises(ValueError, match=message):
        write(folder, {"train": [item]}, labels={"id": ["a", "b"]})
    assert not (folder / "1.0.0").exists()


@pytest.mark.parametrize(
    ("spec", "pixels", "message"),
    [
        (ImageFeature((4, 4, 3)), np.zeros((4, 5, 3), np.uint8), "give the spec a fit"),
        (ImageFeature((4, 4, 1)), np.zeros((4, 4, 1), np.uint16), "16-bit grey"),
        (ImageFeature(), None, "no known format"),
    ],
)
def test_so_is_an_encoded_image(folder, spec, pixels, message):
    data = b"a path" if pixels is None else tfrio.image.encode(pixels)
    with pytest.raises(ValueError, match=f"feature 'image': .*{message}"):
        write(folder, {"train": [{"image": data}]}, {"image": spec})
