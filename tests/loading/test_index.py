import pytest

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, payload, write_shards
from support import CORPUS, frame, needs_corpus, require, run_python


def test_index_has_a_line_a_record(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(frame(b"hello", b"", b"abc"))
    assert tfrio.build_index(path) == f"{path}.index"
    assert (tmp_path / "data.index").read_text() == "0 21\n21 16\n37 19\n"


def test_empty_file_has_an_empty_index(tmp_path):
    (path,) = write_shards(tmp_path, [0])
    tfrio.build_index(path, tmp_path / "other")
    assert (tmp_path / "other").read_bytes() == b""
    assert len(tfrio.Source(path, index=tmp_path / "other")) == 0


def test_index_of_many_pieces(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(frame(b"a", b"bb", b"ccc") * 50_000)
    tfrio.build_index(path)
    source = tfrio.Source(path)
    assert len(source) == 150_000
    assert [source.record(i) for i in (65_535, 65_536, -1)] == [b"a", b"bb", b"ccc"]


@needs_corpus
def test_index_equals_a_real_one(tmp_path):
    path, theirs = CORPUS / "graphcore_bert.tfrecord", CORPUS / "graphcore_bert.index"
    tfrio.build_index(path, tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == theirs.read_bytes()
    source = tfrio.Source(path, index=theirs)
    assert [source.record(i) for i in range(len(source))] == list(tfrio.read_records(path))


@pytest.mark.peer
def test_tfrecord_package_reads_by_our_index(tmp_path):
    require("tfrecord")
    (path,) = write_shards(tmp_path, [10])
    script = """
        import sys
        from tfrecord.reader import tfrecord_loader
        records = tfrecord_loader(sys.argv[1], sys.argv[2], {"id": "int"}, shard=(1, 2))
        print([int(record["id"][0]) for record in records])
    """
    assert run_python(script, path, tfrio.build_index(path)) == "[5, 6, 7, 8, 9]\n"


@pytest.mark.parametrize("text", [b"0 17\r\n17 18\r\n", b"0 17\n17 18", b"0\t17\n\n17  18\n\n"])
def test_other_spacing_is_accepted(tmp_path, text):
    (tmp_path / "data").write_bytes(frame(b"a", b"bb"))
    (tmp_path / "data.index").write_bytes(text)
    assert tfrio.Source(tmp_path / "data").record(1) == b"bb"


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"0 17\n",
        b"17 18\n",
        b"0 17\n17 18\n35 16\n",
        b"0 18\n18 17\n",
        b"0 35\n",
        b"0 17\n17\n",
        b"0 3\n3 32\n",
        b"0 17\n17 99999999999999999999999\n",
        b"offset length\n",
        b"1" * 3_000_000,
    ],
    ids=lambda text: repr(text[:40]),
)
def test_index_that_does_not_fit_is_refused(tmp_path, text):
    path = tmp_path / "data"
    path.write_bytes(frame(b"a", b"bb"))
    (tmp_path / "data.index").write_bytes(text)
    for reader in (tfrio.Source, lambda path: tfrio.Loader(path, FEATURES, 1, on_damage=print)):
        with pytest.raises(tfrio.DataLossError, match="index .* does not fit") as caught:
            reader(path)
        assert caught.value.path == str(path)
    assert len(tfrio.Source(path, index=False)) == 2


def test_index_that_is_stale_in_the_middle_gives_no_wrong_record(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(frame(b"first", b"a", b"bbb", b"last"))
    tfrio.build_index(path)
    path.write_bytes(frame(b"first", b"aaa", b"b", b"last"))
    source = tfrio.Source(path, check_crc=False)
    for number in (1, 2):
        with pytest.raises(tfrio.DataLossError, match="index"):
            source.record(number)


def test_index_outlives_a_damaged_header(tmp_path):
    (path,) = write_shards(tmp_path, [5])
    tfrio.build_index(path)
    flip(path, offset_of(4))
    damage = []
    assert flat(ids(tfrio.Loader(path, FEATURES, 2, on_damage=damage.append))) == [0, 1, 2, 3]
    assert [(d.start, d.end) for d in damage] == [(offset_of(4), offset_of(5))]


def test_refusals_leave_nothing_changed(tmp_path):
    paths = write_shards(tmp_path, [1, 1])
    with pytest.raises(ValueError, match="one file"):
        tfrio.build_index(paths)
    with pytest.raises(ValueError, match="overwrite"):
        tfrio.build_index(paths[0], f"{tmp_path}/./{paths[0].name}")
    with pytest.raises(ValueError, match="index names 1 files"):
        tfrio.Source(paths, index=paths[0])
    paths[1].write_bytes(paths[1].read_bytes()[:-1])
    with pytest.raises(tfrio.DataLossError):
        tfrio.build_index(paths[1])
    assert sorted(tmp_path.iterdir()) == paths
    assert paths[0].read_bytes() == frame(payload(0))
