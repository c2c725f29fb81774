"""What a release stored still opens, and means what it meant."""

import gzip
import itertools
import json
import pickle
import shutil
import zlib
from pathlib import Path

import pytest

import tfrio
from numbered import flat
from release import samples
from release.samples import RELEASES
from support import require, run_python


def table(release, name):
    return json.loads((release / f"{name}.json").read_text())


VALUES, EPOCHS = ({r: table(r, name) for r in RELEASES} for name in ("values", "epochs"))
since_sidecars = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)


def each_stored(tables, names):
    cases = [(release, name) for release in RELEASES for name in names if name in tables[release]]
    return pytest.mark.parametrize(
        ("release", "name"), cases, ids=[f"{release.name}-{name}" for release, name in cases]
    )


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(autouse=True)
def among_the_files(release, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release / "files", tmp_path / "files"))


def pickled(release, name):
    return (release / "pickles" / f"{name}.pickle").read_bytes()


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
    assert written == {
        path.name: content(Path(path.name)) for path in (RELEASES[0] / "files").iterdir()
    }


def test_an_index_is_used():
    file, records = Path("plain.tfrecord"), list(tfrio.read_records("plain.tfrecord"))
    # A scan would stop at the second record's header.
    content = bytearray(file.read_bytes())
    content[len(records[0]) + 16] ^= 1
    file.write_bytes(content)
    for source in tfrio.Source(file), tfrio.Source(file, index="plain.tfrecord.index"):
        assert (len(source), source.record(2)) == (4, records[2])


@since_sidecars
@pytest.mark.parametrize(("name", "count"), [("indexed.gz", 30), ("foreign.gz", 11)])
def test_a_sidecar_of_records_is_used(name, count):
    # A sidecar that could not be read would be damage.
    assert tfrio.Source(name, samples.IDS).batch(range(count))["id"].tolist() == [*range(count)]
    assert tfrio.verify(name) == (count, [])


@since_sidecars
def test_a_sidecar_of_steps_is_used():
    require("fsspec")
    [index] = Path("indexes").iterdir()
    before = index.stat()
    steps = samples.windows(samples.copy_to_memory(Path("episodes.tfrecord")), "indexes")
    expected = [10 * episode + step for episode in range(5) for step in range(episode + 1)]
    assert samples.ids([steps.batch(range(len(steps)))]) == [expected]
    # A second pass over the records would have written a step index.
    assert list(Path("indexes").glob("*steps*")) == [index]
    assert (index.stat().st_ino, index.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def remaining(release, name, loader):
    loader.load_state_dict(EPOCHS[release][name]["state"])
    return samples.ids(loader)


@pytest.mark.slow
@each_stored(EPOCHS, samples.LOADERS)
def test_a_loader_resumes(release, name):
    loader = samples.loader(samples.LOADERS[name])
    assert remaining(release, name, loader) == EPOCHS[release][name]["rest"]


@pytest.mark.slow
@each_stored(EPOCHS, samples.LOADERS)
def test_a_resumed_epoch_resumes_again(release, name):
    first, second = (samples.loader(samples.LOADERS[name]) for _ in range(2))
    stored = EPOCHS[release][name]
    first.load_state_dict(stored["state"])
    taken = samples.ids(itertools.islice(first, 1))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    second.set_epoch(samples.EPOCH)
    assert taken + samples.ids(second) == stored["rest"]


@each_stored(EPOCHS, [n for n in samples.LOADERS if n.partition("-")[0] in samples.FIXED_ORDERS])
def test_a_loader_keeps_its_order(release, name):
    loader, stored = samples.loader(samples.LOADERS[name]), EPOCHS[release][name]
    loader.set_epoch(samples.EPOCH)
    assert samples.ids(loader) == stored["taken"] + stored["rest"]


@pytest.mark.peer
@each_stored(EPOCHS, samples.TORCH_LOADERS)
def test_a_torch_dataset_resumes(release, name):
    require("torch", "torchdata")
    loader = samples.torch_loader(*samples.TORCH_LOADERS[name])
    assert remaining(release, name, loader) == EPOCHS[release][name]["rest"]


@each_stored(EPOCHS, [n for n in samples.LOADERS if n.endswith("0_of_2") and "buffer" not in n])
def test_the_state_of_two_ranks_resumes_on_one(release, name):
    order = name.partition("-")[0]
    first, second = (EPOCHS[release][f"{order}-rank_{rank}_of_2"] for rank in range(2))
    batches = remaining(release, name, samples.loader(samples.LOADERS[order]))
    assert sorted(flat(batches)) == sorted(flat(first["rest"] + second["rest"]))


def without_additions(now, stored):
    """Drop the attributes that classes have gained since `stored` was recorded."""
    if isinstance(now, dict) and isinstance(stored, dict):
        return {key: without_additions(now[key], stored[key]) for key in now if key in stored}
    if isinstance(now, list) and isinstance(stored, list) and len(now) == len(stored):
        return list(map(without_additions, now, stored))
    return now


@each_stored(VALUES, samples.values())
def test_a_pickled_value_loads(release, name):
    loaded, made = pickle.loads(pickled(release, name)), samples.values()[name]
    assert type(loaded) is type(made)
    stored = VALUES[release][name]
    for value in loaded, made:
        assert without_additions(samples.plain(value), stored) == stored


@each_stored(VALUES, samples.specs())
def test_a_pickled_spec_equals_a_new_one(release, name):
    assert {pickle.loads(pickled(release, name))} == {samples.specs()[name]}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Ragged", "Sparse", "Report"])
def test_unpickling_may_be_the_first_use_of_the_package(release, name):
    script = "import pickle, sys; print(type(pickle.loads(bytes.fromhex(sys.argv[1]))).__name__)"
    assert run_python(script, pickled(release, name).hex()).strip() == name
