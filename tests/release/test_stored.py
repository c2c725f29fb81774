"""What the release stored still opens, and means what it meant."""

import gzip
import json
import pickle
import shutil
import zlib
from pathlib import Path

import pytest

import tfrio
from release import samples
from release.samples import STORED
from support import require, run_python

VALUES, SOURCE_REPRS, EPOCHS = (
    json.loads((STORED / f"{name}.json").read_text())
    for name in ("values", "source_reprs", "epochs")
)


@pytest.fixture(autouse=True)
def among_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "files", tmp_path / "files"))


def pickled(name):
    stored = (STORED / "pickles" / f"{name}.pickle").read_bytes()
    return samples.with_folder(stored, samples.PLACEHOLDER, Path.cwd())


def as_lists(example):
    return {key: values.tolist() for key, values in example.items()}


@pytest.mark.parametrize("name", ["plain", "gzip", "zlib"])
def test_a_file_holds_what_was_written(name):
    *examples, sequence, empty = tfrio.read_records(f"{name}.tfrecord")
    assert [as_lists(tfrio.decode_example(record)) for record in examples] == samples.EXAMPLES
    context, steps = tfrio.decode_sequence_example(sequence)
    assert as_lists(context) == {"id": [2]}
    assert {key: [step.tolist() for step in steps[key]] for key in steps} == samples.STEPS
    assert empty == b""


def test_tensors_are_found_under_the_same_keys():
    features = {name: spec for name, (spec, _) in samples.TENSORS.items()}
    example = tfrio.Source("tensors.tfrecord", features)[0]
    assert example["raw"].tolist() == [1, 515]
    assert example["shaped"].tolist() == [[1, 2, 3]]
    assert example["rows"].to_list() == [[1, 2], [3]]


def test_the_writers_give_the_same_files(tmp_path):
    def content(path):
        """Compressed bytes depend on the compressor's version, so compare what they hold."""
        if path.name.startswith("zlib"):
            return zlib.decompress(path.read_bytes())
        is_gzip = path.name.startswith("gzip") or path.suffix == ".gz"
        return gzip.decompress(path.read_bytes()) if is_gzip else path.read_bytes()

    (today := tmp_path / "today").mkdir()
    samples.write_files(today)
    written = {path.name: content(path) for path in today.iterdir()}
    assert written == {path.name: content(path) for path in Path.cwd().iterdir()}


def test_an_index_is_used():
    file, records = Path("plain.tfrecord"), list(tfrio.read_records("plain.tfrecord"))
    # A scan would stop at the second record's header.
    content = bytearray(file.read_bytes())
    content[len(records[0]) + 16] ^= 1
    file.write_bytes(content)
    for source in tfrio.Source(file), tfrio.Source(file, index="plain.tfrecord.index"):
        assert (len(source), source.record(2)) == (4, records[2])


def check_epoch(name, whole, resumed):
    stored = EPOCHS[name]
    assert samples.ids(whole) == stored["taken"] + stored["rest"]
    resumed.load_state_dict(stored["state"])
    assert samples.ids(resumed) == stored["rest"]


@pytest.mark.parametrize("name", samples.LOADERS)
def test_a_loader_keeps_its_order_and_resumes(name):
    whole, resumed = (samples.loader(samples.LOADERS[name]) for _ in range(2))
    whole.set_epoch(samples.EPOCH)
    check_epoch(name, whole, resumed)


@pytest.mark.parametrize("name", samples.TORCH_LOADERS)
def test_a_torch_dataset_keeps_its_order_and_resumes(name):
    require("torch", "torchdata")
    check_epoch(name, *(samples.torch_loader(*samples.TORCH_LOADERS[name]) for _ in range(2)))


@pytest.mark.parametrize("order", ["in_order", "shuffle", "compressed"])
def test_the_state_of_two_ranks_resumes_on_one(order):
    first, second = (EPOCHS[f"{order}-rank_{rank}_of_2"] for rank in range(2))
    loader = samples.loader(samples.LOADERS[order])
    loader.load_state_dict(first["state"])
    remaining = [n for batch in first["rest"] + second["rest"] for n in batch]
    assert sorted(n for batch in samples.ids(loader) for n in batch) == sorted(remaining)


def without_additions(now, stored):
    """Drop the attributes that classes have gained since `stored` was recorded."""
    if isinstance(now, dict) and isinstance(stored, dict):
        return {key: without_additions(now[key], stored[key]) for key in now if key in stored}
    if isinstance(now, list) and isinstance(stored, list) and len(now) == len(stored):
        return list(map(without_additions, now, stored))
    return now


@pytest.mark.parametrize("name", VALUES)
def test_a_pickled_value_loads(name):
    loaded, made = pickle.loads(pickled(name)), samples.values()[name]
    assert type(loaded) is type(made)
    for value in loaded, made:
        assert without_additions(samples.plain(value), VALUES[name]) == VALUES[name]


@pytest.mark.parametrize("name", samples.specs())
def test_a_pickled_spec_equals_a_new_one(name):
    assert {pickle.loads(pickled(name))} == {samples.specs()[name]}


@pytest.mark.parametrize(
    ("name", "count"),
    [("one_file", 11), ("several_files", 30), ("remote", 11), ("remote_and_local", 17)],
)
def test_a_pickled_source_reads(name, count, tmp_path, monkeypatch):
    if "remote" in name:
        require("fsspec")
    made = (samples.remote_sources() if "remote" in name else samples.local_sources())[name]
    stored = pickled(name)
    monkeypatch.chdir(tmp_path)
    loaded = pickle.loads(stored)
    for source in made, loaded, pickle.loads(pickle.dumps(loaded)):
        assert [source[n]["id"] for n in range(len(source))] == list(range(count))
        assert source.batch([-1, 2])["id"].tolist() == [count - 1, 2]
        # Grain stores this in a checkpoint, and refuses to resume if it differs.
        assert repr(source) == SOURCE_REPRS[name]


def test_a_pickled_source_keeps_its_kind_of_schema():
    assert as_lists(pickle.loads(pickled("no_schema"))[1]) == samples.EXAMPLES[1]
    context, steps = pickle.loads(pickled("sequences"))[2][:2]
    assert (context["id"], steps["speed"].to_list()) == (2, samples.STEPS["speed"])


def test_a_pickled_source_keeps_its_checks():
    file = Path(samples.SHARDS[0])
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert pickle.loads(pickled("several_files"))[10]["id"] == 10
    with pytest.raises(tfrio.DataLossError):
        pickle.loads(pickled("one_file"))[10]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("Ragged", "Ragged"), ("Sparse", "Sparse"), ("Report", "Report"), ("one_file", "Source")],
)
def test_unpickling_may_be_the_first_use_of_the_package(name, kind):
    script = "import pickle, sys; print(type(pickle.loads(bytes.fromhex(sys.argv[1]))).__name__)"
    assert run_python(script, pickled(name).hex()).strip() == kind
