"""Folders and patterns give the right set of files, or say why they cannot."""

import gzip
import os
from pathlib import Path

import pytest

import tfrio
from support import frame, require
from tfrio._storage import as_file, resolve, same_file, split_sharded
from tfrio._storage.formats import content_sample, identify
from tfrio._storage.urls import with_paths
from tfrio.compat import gfile

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


class Folder:
    """Each file holds its own name as a record, unless it is given other data."""

    def __init__(self, root):
        self.root = root

    def put(self, *names, data=None):
        for name in names:
            gfile.makedirs(os.path.dirname(f"{self.root}/{name}"))
            with gfile.GFile(f"{self.root}/{name}", "wb") as file:
                file.write(frame(name.encode()) if data is None else data)

    def read(self, name=""):
        return [record.decode() for record in tfrio.read_records(f"{self.root}/{name}")]

    def missing(self, name=""):
        found = []
        resolve(f"{self.root}/{name}", on_missing=found.append)
        return [damage.path.removeprefix(f"{self.root}/") for damage in found]


@pytest.fixture(params=["", "memory:/"], ids=["local", "memory"])
def folder(request, tmp_path):
    if request.param:
        require("fsspec")
    return Folder(f"{request.param}{tmp_path}")


@pytest.mark.parametrize("name", ["", "*", "**", "day=*", "*/*"])
def test_partitions_are_read_from_any_level(folder, name):
    parts = ["day=1/hour=0/part-0", "day=1/hour=1/part-0", "day=2/hour=0/part-0"]
    folder.put(*parts)
    folder.put("_SUCCESS", "day=1_$folder$", "day=3/_SUCCESS", data=b"")
    folder.put("_committed_1", "_delta_log/_0.json", data=b'{"added": []}')
    assert folder.read(name) == parts


def test_a_marker_alone_is_no_data(folder):
    folder.put("_SUCCESS", data=b"")
    with pytest.raises(FileNotFoundError):
        folder.read("*")


@pytest.mark.parametrize("name", ["", "*"])
def test_partitions_beside_files_are_not_passed_over_in_silence(folder, name):
    folder.put("a", "day=1/b")
    with pytest.raises(ValueError, match="subfolders, such as .*day=1/b"):
        folder.read(name)
    assert folder.read("**") == ["a", "day=1/b"]


@pytest.mark.parametrize("name", ["out", "out/*"])
def test_folders_beside_no_data_are_not_passed_over_in_silence(folder, name):
    folder.put("out/DONE", data=b"")
    folder.put("out/run/a")
    with pytest.raises(ValueError, match="subfolders, such as .*run/a"):
        folder.read(name)


def test_a_folder_may_have_subfolders_that_hold_no_records(folder):
    folder.put("out/a", "out/_old/b", "out/.old/b", "out/lost+found/b")
    folder.put("out/notes/2020/a.txt", "out/indexes/a.index", data=b"some text\n")
    assert folder.read("out") == ["out/a"]
    folder.put("out/notes/2020/b")
    with pytest.raises(ValueError, match="subfolders, such as .*notes/2020/b"):
        folder.read("out")
    assert folder.read("out/*") == ["out/a"]


def test_a_set_of_shards_is_whole_without_a_copy_in_a_subfolder(folder):
    folder.put("t-0-of-1", "old/t-0-of-1")
    assert folder.read() == ["t-0-of-1"]
    folder.put("more/u-0-of-1")
    with pytest.raises(ValueError, match="subfolders, such as .*more/u-0-of-1"):
        folder.read()


def test_logs_and_unfinished_files_in_subfolders_are_not_data(folder):
    folder.put("a", "logs/events.out.tfevents.1", "logs/eval/events.out.tfevents.2")
    folder.put("beam-temp-a-1f/b")
    assert folder.read() == ["a"]
    with pytest.raises(ValueError, match="subfolders, such as .*tfevents.2"):
        folder.read("logs")


def test_the_pattern_for_a_whole_tree_skips_what_a_folder_skips(folder):
    folder.put("more/test.rec", "train.rec")
    folder.put("README.md", "more/labels.csv", data=b"some text\n")
    assert folder.read("**") == ["more/test.rec", "train.rec"]
    folder.put("more/refused.rec", data=b"<html></html>\n")
    with pytest.raises(tfrio.DataLossError, match="refused.rec"):
        folder.read("**")


@pytest.mark.parametrize("ending", ["-{}f3.rec", "_{}.rec", ".{}00.rec"])
def test_each_shard_of_a_set_may_have_an_ending_of_its_own(folder, ending):
    names = [f"t-0000{number}-of-00003{ending.format(number)}" for number in range(3)]
    folder.put(*names[:2])
    for name in ("", "*.rec"):
        with pytest.raises(FileNotFoundError, match=r"missing t-00002-of-00003\*"):
            folder.read(name)
    folder.put(names[2])
    assert folder.read() == names
    if as_file(folder.root).is_local:
        assert len(resolve([f"{folder.root}/{name}" for name in names[:2]], from_shell=True)) == 2


def test_sets_may_differ_in_a_word_after_their_count(folder):
    names = [f"t-0000{n}-of-00002_{word}.rec" for n in (0, 1) for word in ("images", "labels")]
    folder.put(*names)
    assert folder.read() == names


@pytest.mark.parametrize(
    "names",
    [
        ["t.rec", "t.rec.gz"],
        ["t.rec", "t.rec.bak"],
        ["t.rec", "t.rec-00000-of-00001"],
        ["t-00000-of-00001.rec", "t.rec-00000-of-00001"],
    ],
)
def test_two_copies_are_not_read_together(folder, names):
    folder.put(*names)
    for name in ("", "t*"):
        with pytest.raises(ValueError, match="two copies"):
            folder.read(name)
    assert tfrio.verify(folder.root) == tfrio.Report(2, [])
    assert len(list(tfrio.read_records([f"{folder.root}/{name}" for name in names]))) == 2


def test_a_url_that_went_through_pathlib_keeps_its_secrets():
    with pytest.raises(FileNotFoundError) as caught:
        tfrio.read_records(Path("http://me:secret@127.0.0.1/a?sig=secret"))
    assert caught.value.filename == "http://me:***@127.0.0.1/a?sig=***"


def test_a_folder_in_a_partition_is_not_passed_over_in_silence(folder):
    folder.put("out/day=1/run/a", "out/day=2/a", "out/day=3/_temporary/a")
    with pytest.raises(ValueError, match="subfolders, such as .*day=1/run/a"):
        folder.read("out")
    assert folder.read("out/day=[23]") == ["out/day=2/a"]


def test_wildcards_pass_over_unfinished_attempts(folder):
    folder.put("out/day=1/part-0", "out/_temporary/day=1/part-0")
    assert folder.read("out/**") == folder.read("out/**/part-*") == ["out/day=1/part-0"]
    assert folder.read("out/_temporary/**") == ["out/_temporary/day=1/part-0"]


@pytest.mark.parametrize("prefix", ["", "train_", "train.", "train"])
def test_a_missing_shard_is_reported_whatever_precedes_its_number(folder, prefix):
    folder.put(f"{prefix}00001-of-00002")
    assert folder.missing() == [f"{prefix}00000-of-00002"]


@pytest.mark.parametrize("name", ["hdfs:/data/train", "s3:/bucket/train"])
def test_a_url_with_one_slash_is_not_made_a_local_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match="a URL starts with"):
        tfrio.ShardedWriter(name, shards=1)
    assert os.listdir() == []
    os.mkdir(name.partition("/")[0])
    tfrio.ShardedWriter(name, shards=1).close()
    assert tfrio.count_records(f"{name}@1") == 0


def test_a_missing_shard_is_reported_if_it_would_have_matched(folder):
    present = [f"t-0000{number}-of-00004.gz" for number in (0, 1, 3)]
    folder.put(*present, "u-00000-of-00001")
    with pytest.raises(FileNotFoundError, match="4 shards is missing t-00002-of-00004.gz; .* list"):
        folder.read("t-*")
    assert folder.missing("t@4.gz") == ["t-00002-of-00004.gz"]
    assert folder.missing() == folder.missing("**") == ["t-00002-of-00004.gz"]
    assert folder.missing("t-0000[01]*") == folder.missing(present[0]) == []
    assert folder.missing("t-0000[12]*") == ["t-00002-of-00004.gz"]


def test_sets_of_shards_across_folders(folder):
    folder.put("disk0/t-0-of-2", "disk1/t-1-of-2", "from1/t-1-of-3", "from1/t-2-of-3")
    folder.put("from1/t-3-of-3", "run0/t-0-of-2", "run0/t-1-of-2", "run1/t-0-of-2")
    assert folder.missing("disk*") == folder.missing("from1") == []
    assert folder.missing("run*") == folder.missing("run*/t-*") == ["run1/t-1-of-2"]


@pytest.mark.parametrize("other", ["t-00000-of-00002", "t-00000-of-00001.gz"])
@pytest.mark.parametrize("name", ["", "t-*"])
def test_two_sets_of_one_prefix_are_refused(folder, name, other):
    folder.put("t-00000-of-00001", other)
    with pytest.raises(ValueError, match="two sets of shards"):
        folder.read(name)
    assert folder.read("t@1") == folder.read("t-*-of-00001") == ["t-00000-of-00001"]


def test_a_list_that_a_shell_may_have_made_is_checked_as_a_pattern(tmp_path):
    shards = [tmp_path / f"t-0000{number}-of-00004" for number in range(3)]
    Folder(tmp_path).put(*(shard.name for shard in shards), f"{shards[0].name}.index")
    with pytest.raises(FileNotFoundError, match="missing t-00003-of-00004"):
        resolve(sorted(tmp_path.iterdir()), from_shell=True)
    chosen = resolve([*shards[:2], f"{shards[0]}.index"], from_shell=True)
    assert chosen == resolve(shards)[:2]


@pytest.mark.parametrize(
    "names",
    [
        ["test.tfrecord", "train.tfrecord"],
        ["coco_train2017", "coco_val2017"],
        ["devSet", "trainSet"],
        ["held_out", "trn"],
        ["train_v1-test", "train_v1-train"],
        ["split=train/a", "split=validation/a"],
    ],
)
def test_a_folder_of_training_and_held_out_records_is_refused(folder, names):
    folder.put(*names)
    with pytest.raises(ValueError, match="both training and held-out"):
        folder.read()
    assert folder.read("**") == names
    assert len(resolve(folder.root, all_splits=True)) == 2


@pytest.mark.parametrize(
    "names", [["test-train-0", "test-train-1"], ["latest", "train"], ["strain", "test", "val"]]
)
def test_names_that_only_resemble_such_splits(folder, names):
    folder.put(*names)
    assert folder.read() == names


@pytest.mark.parametrize(
    "names",
    [
        ("shard0", "shard17"),
        ("a.rec", "b.rec"),
        ("a.rec.gz", "b.rec"),
        ("part-aa", "part-ab"),
        ("cats.gz", "dogs.gz"),
    ],
)
def test_a_file_that_is_named_like_its_neighbours_must_hold_records(folder, names):
    folder.put(names[0])
    folder.put("README", "notes.txt", names[1], data=b"<?xml version='1.0'?><Error/>\n")
    with pytest.raises(tfrio.DataLossError, match=f"{names[1]}.*download refused"):
        folder.read()


@pytest.mark.parametrize("name", ["", "run*"])
def test_companions_are_not_data(folder, name):
    folder.put("run-00000.tfrecord", "run-00000.tfrecord.spec", "run-00000.tfrecord.tfidx")
    folder.put("run-mixer.json", "run.json", data=b'{"totalPatches": 1}')
    assert folder.read(name) == ["run-00000.tfrecord"]


def test_a_tfds_folder_with_several_splits_is_refused(folder):
    names = ["toy-extra.tfrecord-00000-of-00001", "toy-train.tfrecord-00000-of-00001"]
    folder.put("dataset_info.json", data=b'{"name": "toy"}')
    folder.put(names[0])
    assert folder.read() == names[:1]
    folder.put(names[1])
    with pytest.raises(ValueError, match="splits extra, train"):
        folder.read()
    assert folder.read("*") == names
    assert folder.read("*-train.tfrecord*") == names[1:]


def test_indexes_of_other_tools_are_passed_over_unless_asked_for(folder):
    folder.put("t-0")
    folder.put("t-0.idx", "t-0.tfindex", data=b"0 19\n")
    assert folder.read("t-*") == folder.read() == ["t-0"]
    assert [file.basename for file in resolve(f"{folder.root}/*.idx")] == ["t-0.idx"]


def test_brackets_in_a_folder_name_and_negated_sets(folder):
    shards = ["run[1]/t-00000-of-00002", "run[1]/t-00001-of-00002"]
    folder.put(*shards, "run1/t-00000-of-00001")
    assert folder.read("run[1]/t-*") == folder.read("run[1]/t@2") == folder.read("run[1]") == shards
    assert folder.read("run[1]/t-0000[^0]*") == folder.read("run[1]/t-0000[!0]*") == shards[1:]
    as_file(f"{folder.root}/run[1]").remove_folder()
    assert gfile.listdir(folder.root) == ["run1"]


def test_a_failure_to_list_is_not_an_empty_folder(tmp_path, monkeypatch):
    def scandir(path):
        if path.endswith("b"):
            raise failure
        return original(path)

    folder, original = Folder(tmp_path), os.scandir
    folder.put("a/x", "b/x")
    monkeypatch.setattr(os, "scandir", scandir)
    failure = TimeoutError("stale mount")
    with pytest.raises(TimeoutError):
        folder.read("*/x*")
    failure = PermissionError("not yours")
    with pytest.raises(PermissionError, match="not yours"):
        folder.read("**")


def test_a_dict_of_weights_is_refused(tmp_path):
    with pytest.raises(TypeError, match=r"tfrio\.Mix"):
        tfrio.read_records({tmp_path: 0.9})


@pytest.mark.parametrize("scheme", ["file:", "file://", "file://localhost"])
def test_spellings_of_a_file_url(tmp_path, scheme):
    with tfrio.TFRecordWriter(f"{scheme}{tmp_path}/a") as writer:
        writer.write(b"x")
    assert (tmp_path / "a").read_bytes() == frame(b"x")
    assert same_file(as_file(f"{scheme}{tmp_path}/./a"), as_file(tmp_path / "a"))


def test_a_name_too_long_to_exist_is_not_visible(tmp_path):
    assert not as_file(tmp_path / ("x" * 300)).is_visible()


def test_sharded_names():
    assert split_sharded("out@2.tfrecord.gz") == ("out", 2, ".tfrecord.gz")
    assert split_sharded("me@2/out") is None


@pytest.mark.parametrize(
    ("url", "own", "path", "expected"),
    [
        ("ftp://user:pw@host/", "/", "/a", "ftp://user:pw@host/a"),
        ("ftp://data/data", "/data", "/data/a", "ftp://data/data/a"),
        ("zip://::s3://b/x.zip", "", "a", "zip://a::s3://b/x.zip"),
        ("simplecache::s3://s3/d/", "s3/d", "s3/d/a", "simplecache::s3://s3/d/a"),
        ("filecache://::s3://b/d", "b/d", "b/e", "filecache::s3://b/e"),
        ("abfs://box@account.net/d", "box/d", "box/e", "abfs://box@account.net/e"),
        ("http://h/a?key=1", "http://h/a", "http://h/a.index", "http://h/a.index?key=1"),
    ],
)
def test_another_path_keeps_the_rest_of_a_url(url, own, path, expected):
    assert with_paths(url, own, [path]) == [expected]


@pytest.mark.peer
def test_an_array_record_file_is_named(tmp_path):
    require("array_record")
    from array_record.python.array_record_module import ArrayRecordWriter

    writer = ArrayRecordWriter(str(tmp_path / "data"), "group_size:1")
    writer.write(b"x")
    writer.close()
    with pytest.raises(tfrio.DataLossError, match="looks like an ArrayRecord"):
        tfrio.count_records(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_text_in_any_unicode_encoding(encoding):
    data = '{"name": "é"}\n'.encode(encoding)
    assert identify(data).kind == identify(content_sample(gzip.compress(data))).kind == "json"


def test_no_damaged_byte_makes_records_look_like_something_else():
    data = frame(b"some text in a record\n" * 30)
    for position in range(12):
        for value in range(256):
            found = identify(data[:position] + bytes([value]) + data[position + 1 :])
            assert found is None or found.may_stand_for_records


@pytest.mark.peer
def test_gfile_globs_as_tensorflow_does(tmp_path):
    require("tensorflow")
    import tensorflow as tf

    Folder(tmp_path).put("t-0", "t-1", "t[1]", "t1", ".t-2", "d/t-3", "d/e/t-4")
    for pattern in ["t-[^0]", "t-[!0]", "t[1]", r"t\[1]", "*", "**", "*/t-?", "d", "none/*"]:
        pattern = f"{tmp_path}/{pattern}"
        assert gfile.glob(pattern) == sorted(tf.io.gfile.glob(pattern)), pattern
