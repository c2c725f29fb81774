import json

import pytest

import tfrio
from numbered import write_shards
from support import frame, run_python


@pytest.mark.slow
def test_ten_thousand_shards_with_few_descriptors(tmp_path):
    write_shards(tmp_path, [2] * 10_000)
    script = """
        import resource, sys, numpy as np, tfrio
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        features = {"id": tfrio.FixedLenFeature([], "int64")}
        source = tfrio.Source(sys.argv[1], features)
        order = np.random.default_rng(0).permutation(20_000)
        print((source.batch(order)["id"] == order).all())
        for options in ({"shuffle": True}, {"shuffle_buffer": 100}):
            loader = tfrio.Loader(sys.argv[1], features, 512, threads=4, **options)
            print(sorted(np.concatenate([b["id"] for b in loader])) == list(range(20_000)))
    """
    assert run_python(script, tmp_path).split() == ["True"] * 3


@pytest.fixture(scope="module")
def ten_million(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "data"
    block = frame(*(tfrio.encode_example({"id": n}) for n in range(100))) * 100
    with path.open("wb") as file:
        file.writelines([block] * 1000)
    yield path
    for file in path.parent.iterdir():
        file.unlink()


@pytest.mark.slow
@pytest.mark.parametrize("indexed", [False, True])
def test_ten_million_records_in_little_memory_and_resumed_late(ten_million, indexed):
    if indexed:
        tfrio.build_index(ten_million)
    script = r"""
        import json, re, sys, tfrio
        def counter(file, name):
            with open(f"/proc/self/{file}") as lines:
                return int(re.search(name + r":\s+(\d+)", lines.read())[1])

        features = {"id": tfrio.FixedLenFeature([], "int64")}
        loader = tfrio.Loader(sys.argv[1], features, 100, shuffle=True, threads=1)
        loader.load_state_dict(loader.state_dict() | {"records": 9_999_000})
        before = counter("io", "rchar")
        steps = sum(1 for _ in loader)
        read = counter("io", "rchar") - before
        print(json.dumps([len(loader), steps, read, counter("status", "VmHWM") * 1024]))
    """
    length, steps, bytes_read, peak_memory = json.loads(run_python(script, ten_million))
    assert (length, steps) == (100_000, 10)
    assert bytes_read < 1_000_000
    assert peak_memory < 200e6
