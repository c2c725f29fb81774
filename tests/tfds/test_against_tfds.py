"""What tfrio reads of folders that the real TFDS built, beside what TFDS reads of them."""

import pickle
import re

import numpy as np
import pytest

import tfrio
from support import CORPUS, needs_corpus, run_python

pytestmark = pytest.mark.peer

FOLDERS = ["tensors", "media", "sequences", "episodes", "legacy", "proto", "proto_text"]
# TensorFlow decodes JPEG by a quicker and less exact transform.
JPEG_TOLERANCE = 4


def flat(nest, prefix=""):
    if not isinstance(nest, dict):
        return {prefix[:-1]: nest}
    return {k: v for key, item in nest.items() for k, v in flat(item, f"{prefix}{key}/").items()}


def pick(nest, row):
    return {key: pick(v, row) for key, v in nest.items()} if isinstance(nest, dict) else nest[row]


def assert_same(ours, theirs, path=""):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), path
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{path}/{key}")
    elif isinstance(theirs, tuple | list):
        assert {len(leaf) for leaf in flat(ours).values()} == {len(theirs)}, path
        for row, element in enumerate(theirs):
            assert_same(pick(ours, row), element, path)
    elif isinstance(theirs, bytes):
        assert type(ours) is bytes and ours == theirs, path
    elif path == "batch/images" and len(theirs) == 0:  # No images take their neighbours' size.
        assert len(ours) == 0
    else:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), path
        if path.endswith("jpeg"):
            assert np.abs(ours.astype(int) - theirs).max(initial=0) <= JPEG_TOLERANCE
        else:
            np.testing.assert_array_equal(ours, theirs, path)


@pytest.mark.parametrize("name", FOLDERS)
def test_records_equal_those_of_tfds(built, name):
    root, expected = built
    source = pickle.loads(pickle.dumps(tfrio.tfds.load(root / name, "train")))
    assert len(source) == len(expected["records"][name]) == 5
    for ours, theirs in zip(source, expected["records"][name], strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("name", FOLDERS[:4])
def test_a_batch_holds_the_same_records(built, name):
    root, expected = built
    (batch,) = tfrio.Loader(tfrio.tfds.load(root / name, "train"), batch_size=5)
    for row, theirs in enumerate(expected["records"][name]):
        assert_same(pick(batch, row), theirs, "batch")


@pytest.mark.parametrize("name", FOLDERS[:4])
def test_the_schema_serves_any_reader(built, name):
    root, expected = built
    shards = sorted((root / name).glob("*/*.tfrecord-*"))
    examples = tfrio.read_examples(shards, tfrio.tfds.info(root / name).features)
    for ours, theirs in zip(examples, expected["records"][name], strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("name", FOLDERS[:4])
def test_the_schema_writes_all_that_it_reads(built, name):
    root, _ = built
    source, schema = tfrio.tfds.load(root / name, "train"), tfrio.tfds.info(root / name).features
    for number in range(len(source)):
        record = tfrio.encode_example(source[number], schema)
        ours = flat(tfrio.parse_single_example(record, schema))
        for key, value in flat(source[number]).items():
            if key.endswith("jpeg"):  # Encoding it again changes it again.
                assert np.shape(ours[key]) == np.shape(value)
            else:
                assert repr(ours[key]) == repr(value), key
        assert (
            tfrio.decode_example(record).keys()
            >= tfrio.decode_example(source.record(number)).keys()
        )


def test_split_strings_pick_the_same_records(built):
    root, expected = built

    def ids(split):
        try:
            return [int(record["id"]) for record in tfrio.tfds.load(root / "ids", split)]
        except ValueError:
            return None

    assert {split: ids(split) for split in expected["splits"]} == expected["splits"]
    assert sum(found is not None for found in expected["splits"].values()) > 25


def test_info(built):
    info = tfrio.tfds.info(built[0] / "media")
    animals = ["cat", "sea lion", "ünicorn"]
    assert (info.name, info.version, info.splits) == ("media", "1.0.0", {"train": 5})
    assert info.labels == {"label": animals, "a/b/c/d": animals, "mask": ["sky", "road"]}
    assert info.features["box"] == tfrio.FixedLenFeature([4], "float32")
    assert info.features["video"] == tfrio.ImageFeature((None, 4, 5, 3))
    assert tfrio.tfds.info(built[0] / "sequences").labels == {"objects/label": animals}


def test_images_may_stay_encoded(built):
    root, expected = built
    source = tfrio.tfds.load(root / "episodes", "train", decode_images=False)
    for ours, theirs in zip(source, expected["records"]["episodes"], strict=True):
        steps = ours["steps"]
        assert [data[:2] for data in steps["observation"]["jpeg"]] == [b"\xff\xd8"] * len(
            theirs["steps"]
        )
        assert [[data[1:4] for data in row] for row in steps["cameras"]] == [
            [b"PNG"] * len(step["cameras"]) for step in theirs["steps"]
        ]


def test_windows_hold_the_steps_of_tfds(built, tmp_path):
    root, expected = built
    source = tfrio.tfds.load(root / "episodes", "train")
    episodes = expected["records"]["episodes"]
    keys = list(flat(tfrio.tfds.info(root / "episodes").features["steps"], "steps/"))
    items = [(episode, step) for episode in episodes for step in range(len(episode["steps"]))]
    for offsets in ([-1, 0, 1, 3], 1):
        wanted = dict.fromkeys(keys, offsets) | {"episode_metadata/file_path": None}
        samples = tfrio.windows(source, wanted, index=tmp_path)
        batch, _ = samples.batch(range(len(items)))
        assert len(samples) == len(items) > 0
        for number, (episode, step) in enumerate(items):
            places = np.clip(np.add(step, offsets), 0, len(episode["steps"]) - 1)
            theirs = [flat(episode["steps"][place], "steps/") for place in places.flat]
            for ours in (samples[number][0], pick(batch, number)):
                assert (
                    ours.pop("episode_metadata/file_path")
                    == episode["episode_metadata"]["file_path"]
                )
                assert_same(ours, theirs if places.ndim else theirs[0])


def test_neither_tensorflow_nor_tfds_is_imported(built):
    script = """
        import sys, tfrio
        tfrio.tfds.load(sys.argv[1], "train")[0]
        print([name for name in sys.modules if name.startswith("tensorflow")])
    """
    assert run_python(script, built[0] / "media") == "[]\n"


@needs_corpus
def test_real_folders():
    armory = tfrio.tfds.load(CORPUS / "tfds/armory", "train", decode_images=False)
    assert armory[0]["image"] == tfrio.decode_example(armory.record(0))["image"][0]

    c4 = tfrio.tfds.load(CORPUS / "tfds/maxtext_c4", "validation[95:105]")
    texts = [e["text"][0] for e in tfrio.read_examples(CORPUS / "tfds/maxtext_c4/*.tfrecord-*")]
    assert [record["text"] for record in c4] == texts[95:105]

    radio = tfrio.tfds.info(CORPUS / "tfds/radioml")
    assert radio.splits == {"train": 3000, "test": 1000} and len(radio.labels["label"]) == 24
    assert radio.features["rf_signal"] == tfrio.FixedLenFeature([1024, 2], "float32")


# What TFDS reads of the folders that tfrio wrote.


def assert_alike(found, due, path=""):
    """Compare two values that are in the form of `build_folders.plain`."""
    if isinstance(due, dict):
        assert found.keys() == due.keys(), path
        for key in due:
            assert_alike(found[key], due[key], f"{path}/{key}")
    elif isinstance(due, tuple | list):
        assert (type(found), len(found)) == (type(due), len(due)), path
        for one, other in zip(found, due, strict=True):
            assert_alike(one, other, path)
    elif path.endswith("jpeg"):  # Encoding it changes it.
        assert np.abs(found.astype(int) - due).max() <= 2 * JPEG_TOLERANCE
    else:
        assert_same(found, due, path)


@pytest.mark.parametrize("name", ["specs", "stepped", "labelled"])
def test_tfds_reads_the_values_of_every_spec(built, name):
    due = built[1]["due"][name]
    assert_alike(built[1]["ours"]["records"][name], [due, due])


@pytest.mark.parametrize("name", FOLDERS[:4])
def test_tfds_reads_its_own_values_once_tfrio_has_decoded_and_written_them(built, name):
    assert_alike(built[1]["ours"]["records"][name], built[1]["records"][name])


@pytest.mark.parametrize("name", FOLDERS[:4])
def test_a_copy_declares_the_same_features(built, name):
    root, expected = built
    original, copy = expected["ours"]["features"][name]
    translations = re.compile(r"Translation\w*\(|FeaturesDict\(|Sequence\(")
    assert translations.sub("(", copy) == translations.sub("(", original)
    assert tfrio.tfds.info(root / "copies" / name)[3:] == tfrio.tfds.info(root / name)[3:]


def test_tfds_finds_the_class_names(built):
    assert built[1]["ours"]["names"] == {
        "label": ["cat", "sea lion", "ünicorn"],
        "mask": ["sky", "road"],
        "steps/skill": ["push", "pull"],
    }


def test_a_split_is_added_to_a_folder_that_tfds_built(built):
    ours, theirs = built[1]["ours"], built[1]["splits"]
    assert ours["ids"] == {
        "train": theirs["train"],
        "test": theirs["test"],
        "again": theirs["test"],
    }
    assert ours["sizes"][0] == ours["sizes"][1] > 0
