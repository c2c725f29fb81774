"""What the release's manual shows keeps its name, parameters, defaults and flags."""

import argparse
import json
from types import SimpleNamespace

import pytest

import tfrio
from release import surface
from release.samples import RELEASES
from support import require

STORED = RELEASES[-1]
# Each has its upgrade step in the changelog.
INTENDED_BREAKS = {
    "tfrio": [
        "tfrio.ImageFeature: the default of dtype was 'uint8', is None",
        "tfrio.Loader: the default of rank was 0, is None",
        "tfrio.Loader: the default of world_size was 1, is None",
        "tfrio.TFRecordWriter: the default of atomic was False, is None",
    ]
}


def released(name):
    return json.loads((STORED / "surface" / f"{name}.json").read_text())


@pytest.mark.parametrize("module", surface.MODULES)
def test_the_names_stay(module):
    require(*surface.MODULES[module])
    found = surface.breaks(released(module), surface.python_surface(module))
    assert found == INTENDED_BREAKS.get(module, [])


def test_the_command_line_stays():
    assert surface.breaks(released("command"), surface.command_surface()) == []


@pytest.fixture
def spark_source():
    require("pyspark")
    registered = []
    tfrio.spark.register(SimpleNamespace(dataSource=SimpleNamespace(register=registered.append)))
    return registered[0]


@pytest.mark.peer
def test_spark_finds_the_format_and_its_paths(spark_source):
    path = str(STORED / "files" / "shard-0.tfrecord")
    assert spark_source.name() == "tfrio"
    assert spark_source({"path": path}).schema().names == ["id"]
    assert spark_source({"paths": json.dumps([path])}).schema().names == ["id"]


@pytest.mark.peer
@pytest.mark.parametrize(
    ("option", "allowed"),
    [
        ("compression", "none"),
        ("storageOptions", "{}"),
        ("inferLimit", "all"),
        ("maxPartitionBytes", "100"),
    ],
)
def test_spark_still_reads_the_option(spark_source, option, allowed):
    def plan(value):
        source = spark_source({"path": str(STORED / "files" / "shard-0.tfrecord"), option: value})
        return source.reader(source.schema()).partitions()

    assert plan(allowed)
    # Spark ignores an option that nobody reads, so only a refusal shows that this one is.
    with pytest.raises(ValueError, match=option):
        plan("?")


@pytest.mark.parametrize(
    ("changed", "problems"),
    [
        (lambda a, b=1, *, c=2: 0, []),
        (lambda a=0, b=1, new=0, c=2, **more: 0, []),
        (lambda a, b=1: 0, ["f: c is gone"]),
        (lambda a, b=True, *, c=2: 0, ["f: the default of b was 1, is True"]),
        (lambda a, b, *, c=2: 0, ["f: the default of b was 1, is None"]),
        (lambda a, new=0, b=1, *, c=2: 0, ["f: b has moved"]),
        (lambda a, *, b=1, c=2: 0, ["f: b was positional_or_keyword, is keyword_only"]),
        (lambda a, b=1, *, c=2, new: 0, ["f: new is new and has no default"]),
    ],
)
def test_a_changed_signature_is_noticed(changed, problems):
    before = surface.describe(lambda a, b=1, *, c=2: 0)
    assert surface.breaks({"f": before}, {"f": surface.describe(changed)}) == problems


def test_a_lost_member_or_base_is_noticed(monkeypatch):
    monkeypatch.delattr(tfrio.Loader, "set_epoch")
    monkeypatch.setattr(tfrio, "DataLossError", type("DataLossError", (tfrio.Error,), {}))
    found = surface.breaks(released("tfrio"), surface.python_surface("tfrio"))
    assert "tfrio.Loader.set_epoch is gone" in found
    assert any(problem.startswith("tfrio.DataLossError: bases was") for problem in found)


@pytest.mark.parametrize(
    ("flag", "changes", "problems"),
    [
        ("--to", {"choices": "abc"}, []),
        ("--into", {}, ["run --to is gone"]),
        ("--to", {"choices": "a"}, ["run --to: choices was ['a', 'b'], is ['a']"]),
        ("--to", {"default": "b"}, ["run --to: default was 'a', is 'b'"]),
        ("--to", {"required": True}, ["run: required was [], is ['--to']"]),
    ],
)
def test_a_changed_flag_is_noticed(flag, changes, problems):
    def command(flag, changes):
        parser = argparse.ArgumentParser()
        parser.add_argument(flag, **{"choices": "ab", "default": "a"} | changes)
        return dict(surface.describe_command("run", parser))

    assert surface.breaks(command("--to", {}), command(flag, changes)) == problems
