import contextlib
import gzip
import os
import pickle
import random
import struct

import numpy as np
import pytest

import tfrio
from compressed import every_record, records, stream_of
from numbered import FEATURES, offset_of, payload, write_shards
from s3_server import s3_options  # noqa: F401
from support import frame, run_python
from tfrio import _core
from tfrio._index import indexes, scanning, sidecar
from tfrio._index.catalog import Catalog
from tfrio._index.fileset import FileSet
from tfrio._storage import FileFingerprint
from tfrio._storage.paths import as_file
from web_server import WebServer

either_way = pytest.mark.parametrize("compressed", [False, True])


@pytest.fixture
def scans(monkeypatch):
    """The names of the files that are scanned."""
    names, scan = [], scanning.scan_file

    def noting(fileset, file, ends):
        names.append(file.name)
        return scan(fileset, file, ends)

    for module in (scanning, indexes):
        monkeypatch.setattr(module, "scan_file", noting)
    return names


def numbers(source):
    return source.batch(range(len(source)))["id"].tolist()


def test_nobody_takes_a_sidecar_for_data(tmp_path):
    paths = write_shards(tmp_path, [3, 4], compressed=True)
    for path in paths:
        tfrio.build_index(path)
    assert sorted(tmp_path.glob("shard-*")) == paths
    assert tfrio.count_records(tmp_path) == tfrio.count_records(tmp_path / "*") == 7


def test_a_sidecar_moves_with_its_file(tmp_path, scans):
    (tmp_path / "here").mkdir()
    tfrio.build_index(write_shards(tmp_path / "here", [5], compressed=True))
    os.rename(tmp_path / "here", tmp_path / "there")
    assert numbers(tfrio.Source(tmp_path / "there", FEATURES)) == [0, 1, 2, 3, 4]
    assert len(scans) == 1


@either_way
def test_a_folder_keeps_what_had_to_be_scanned(tmp_path, scans, compressed):
    folders = [tmp_path / "train", tmp_path / "test"]
    for folder, counts in zip(folders, ([2, 0, 3], [4]), strict=True):
        folder.mkdir()
        write_shards(folder, counts, compressed)
    tfrio.build_index(tmp_path / "train" / "shard-00000.tfrecord")
    before = sorted(tmp_path.glob("t*/*"))
    for _ in range(2):
        source = tfrio.Source(folders, FEATURES, index=tmp_path / "new" / "indexes")
        assert numbers(source) == [0, 1, 2, 3, 4, 0, 1, 2, 3]
    assert len(scans) == 4 and len(os.listdir(tmp_path / "new" / "indexes")) == 3
    assert sorted(tmp_path.glob("t*/*")) == before


@either_way
def test_an_index_can_be_built_into_a_folder_or_named(tmp_path, scans, compressed):
    paths = write_shards(tmp_path, [2, 3], compressed)
    (tmp_path / "kept").mkdir()
    for path in paths:
        tfrio.build_index(path, tmp_path / "kept")
        tfrio.build_index(path, tmp_path / f"{path.name}.idx")
    for place in (tmp_path / "kept", tmp_path / "*.idx"):
        assert numbers(tfrio.Source(paths, FEATURES, index=place)) == [0, 1, 2, 3, 4]
    assert len(scans) == 4
    with pytest.raises(FileNotFoundError):
        tfrio.Source(paths[0], index=tmp_path / "mistyped.index")


def test_a_folder_of_dali_indexes_is_used(tmp_path, scans):
    (path,) = write_shards(tmp_path, [3])
    (tmp_path / "dali").mkdir()
    tfrio.build_index(path, tmp_path / "dali" / f"{path.name}.idx")
    assert len(tfrio.Source(path, index=tmp_path / "dali")) == 3 and len(scans) == 1


def test_ranks_that_fill_one_folder_at_once_scan_each_file_once(tmp_path):
    (tmp_path / "data").mkdir()
    paths = write_shards(tmp_path / "data", [20] * 12, compressed=True)
    script = """
        import os, sys, time, tfrio
        from tfrio._index import indexes

        def slow_scan(fileset, file, ends, scan=indexes.scan_file):
            os.write(1, f"{file}\\n".encode())
            time.sleep(0.02)
            return scan(fileset, file, ends)

        indexes.scan_file, source = slow_scan, tfrio.Source
        for _ in range(4):
            if os.fork() == 0:
                os._exit(len(source(sys.argv[1], index=sys.argv[2])) != 240)
        assert [os.wait()[1] for _ in range(4)] == [0] * 4
    """
    scanned = run_python(script, tmp_path / "data", tmp_path / "indexes").splitlines()
    assert sorted(scanned) == list(map(str, paths))
    assert len(os.listdir(tmp_path / "indexes")) == 12
    source = tfrio.Source(tmp_path / "data", FEATURES, index=tmp_path / "indexes")
    assert numbers(source) == list(range(240))


def test_a_rank_that_dies_while_scanning_holds_up_no_other(tmp_path):
    (path,) = write_shards(tmp_path, [3])
    script = """
        import os, sys, tfrio
        from tfrio._index import indexes
        indexes.scan_file = lambda *_: os._exit(0)
        tfrio.Source(sys.argv[1], index=sys.argv[2])
    """
    run_python(script, path, tmp_path / "indexes")
    assert len(tfrio.Source(path, index=tmp_path / "indexes")) == 3
    assert len(os.listdir(tmp_path / "indexes")) == 1


@either_way
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_an_index_is_as_private_as_its_file(tmp_path, compressed, mode):
    (path,) = write_shards(tmp_path, [3], compressed)
    path.chmod(mode)
    tfrio.Source(path, index=tmp_path / "indexes")
    for index in tfrio.build_index(path), *(tmp_path / "indexes").iterdir():
        assert os.stat(index).st_mode & 0o777 == mode


def test_a_query_is_part_of_a_sidecars_name_but_a_signature_is_not(tmp_path, scans):
    (path,) = write_shards(tmp_path, [3])
    with WebServer(tmp_path) as server:
        for count, query in [(3, "v=1&sig=a"), (3, "v=1&sig=b"), (5, "v=2&sig=a")]:
            write_shards(tmp_path, [count])
            url = f"{server.url}/{path.name}?{query}"
            assert len(tfrio.Source(url, index=tmp_path / "indexes")) == count
    assert len(scans) == 2


def test_a_sidecar_that_was_named_without_the_query_is_used_if_it_fits(tmp_path, scans):
    (path,) = write_shards(tmp_path, [3])
    with WebServer(tmp_path) as server:
        url = f"{server.url}/{path.name}"
        for count, query, scanned in [(3, "", 1), (3, "?v=1", 1), (5, "?v=2", 2)]:
            write_shards(tmp_path, [count])
            assert len(tfrio.Source(url + query, index=tmp_path / "indexes")) == count
            assert len(scans) == scanned


@either_way
def test_a_stale_index_says_what_to_do(tmp_path, compressed):
    (path,) = write_shards(tmp_path, [5], compressed)
    tfrio.Source(path, index=tmp_path / "indexes")
    write_shards(tmp_path, [6], compressed)
    with pytest.raises(tfrio.DataLossError, match="stale.*build_index again, or delete"):
        Catalog(FileSet.of(path, on_damage=print), tmp_path / "indexes")
    tfrio.build_index(path, tmp_path / "indexes")
    assert len(tfrio.Source(path, index=tmp_path / "indexes")) == 6


def test_every_flipped_byte_and_every_cut_is_refused(tmp_path):
    (path,) = write_shards(tmp_path, [5], compressed=True)
    saved = tmp_path / tfrio.build_index(path)
    sound = saved.read_bytes()
    for place in range(len(sound)):
        for data in sound[:place], sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :]:
            saved.write_bytes(data)
            with pytest.raises(tfrio.DataLossError, match="does not fit.*damaged"):
                tfrio.Source(path)


def test_a_forged_sidecar_gives_an_error_or_whole_records(tmp_path):
    path, rng = tmp_path / "data", random.Random(0)
    path.write_bytes(stream_of("members"))
    saved = tmp_path / tfrio.build_index(path)
    sound, ends = saved.read_bytes(), FileFingerprint.of(as_file(path))

    def with_other_bytes():
        body = bytearray(sound[16:])
        for _ in range(rng.randrange(1, 4)):
            place = rng.randrange(rng.choice([300, len(body)]))
            body[place : place + rng.randrange(3)] = rng.choices(b'-09.e[]{}",\n\xff', k=1)
        return sound[:12] + struct.pack("<I", tfrio.crc32c(body)) + body

    def with_other_numbers():
        arrays = {name: a.copy() for name, a in sidecar.unpack(sound, "records", ends).items()}
        name = rng.choice(list(arrays))
        array = arrays.pop(name)
        one, other = rng.sample(range(len(array)), 2)
        step = np.array([rng.choice([1, -1, 8, 4000, 2**40, 2**63 - 1])]).astype(array.dtype)
        array[[one]] += step
        array[[other]] -= step
        changed = rng.choice(
            [array, array, array, array[1:], array[:0], array.astype(np.uint8), None]
        )
        return sidecar.pack(
            "records", ends, arrays if changed is None else arrays | {name: changed}
        )

    known, opened = set(records()), 0
    for _ in range(400):
        saved.write_bytes(rng.choice([with_other_bytes, with_other_numbers])())
        with contextlib.suppress(tfrio.DataLossError):
            source = tfrio.Source(path)
            opened += 1
            assert {source.record(rng.randrange(len(source))) for _ in range(3)} <= known
    assert 20 < opened < 300


def test_other_kinds_of_arrays_are_kept_too(tmp_path):
    (path,) = write_shards(tmp_path, [3])
    arrays = {"a/b": np.array([-1, 2**62]), "none": np.arange(0), "raw": np.arange(3, dtype="u1")}
    Catalog(FileSet.of(path), tmp_path / "indexes").derived(0, "steps", lambda: arrays)
    found = Catalog(FileSet.of(path)).derived(0, "steps", pytest.fail, tmp_path / "indexes")
    assert {k: v.tolist() for k, v in found.items()} == {k: v.tolist() for k, v in arrays.items()}


def test_verify_finds_a_cut_between_members_by_the_sidecar(tmp_path):
    path, member = tmp_path / "data", gzip.compress(frame(b"a"))
    path.write_bytes(2 * member)
    tfrio.build_index(path)
    assert tfrio.verify(path) == (2, [])
    path.write_bytes(member)
    assert "does not fit" in tfrio.verify(path).damage[0].reason


def test_verify_reports_a_missing_shard(tmp_path):
    for number in (0, 2):
        (tmp_path / f"t-0000{number}-of-00003").write_bytes(frame(b"a"))
    records, (missing,) = tfrio.verify(tmp_path)
    assert records == 2 and missing.path.endswith("t-00001-of-00003")


@either_way
def test_a_replaced_file_is_noticed(tmp_path, compressed):
    def write(middle):
        content = frame(bytes(99), payload(middle), bytes(99))
        (tmp_path / "new").write_bytes(
            gzip.compress(content, 0, mtime=0) if compressed else content
        )
        os.replace(tmp_path / "new", tmp_path / "data")

    write(1)
    fileset = FileSet.of(tmp_path / "data").pinned()
    catalog = Catalog(fileset)
    write(22)
    for read in (fileset.count, lambda: catalog.load(1, 2)):
        with pytest.raises(tfrio.DataLossError, match="after it was opened"):
            read()


def test_a_remote_record_costs_one_block(tmp_path):
    (tmp_path / "data").write_bytes(stream_of("tfrio"))
    tfrio.build_index(tmp_path / "data")
    with WebServer(tmp_path) as server:
        source = pickle.loads(pickle.dumps(tfrio.Source(f"{server.url}/data?signed=1/2")))
        assert source.record(1500) == records()[1500]
        assert server.sent < len(stream_of("tfrio")) / 2
        assert every_record(source) == records()


def test_remote_files_are_fetched_and_inflated_ahead(tmp_path):
    for name, writer in ("a", "tfrio"), ("b", "bgzf"), ("c", "zlib"):
        (tmp_path / name).write_bytes(stream_of(writer))
        if name != "b":
            tfrio.build_index(tmp_path / name)
    with WebServer(tmp_path) as server:
        fileset = FileSet.of([f"{server.url}/{name}" for name in "abc"])
        reader = _core.RecordReader(fileset.segments(2), fileset.options())
        assert list(reader) == 3 * records()
        assert server.sent < 1.05 * sum(path.stat().st_size for path in tmp_path.iterdir())


@pytest.mark.peer
def test_a_folder_of_indexes_may_be_remote(tmp_path, scans, s3_options):  # noqa: F811
    paths = write_shards(tmp_path, [3, 4], compressed=True)
    for _ in range(2):
        source = tfrio.Source(
            paths, FEATURES, index="s3://bucket/indexes", storage_options=s3_options
        )
        assert numbers(source) == list(range(7))
    assert len(scans) == 2


@either_way
def test_bytes_are_counted_through_the_files(tmp_path, compressed):
    catalog = Catalog(FileSet.of(write_shards(tmp_path, [0, 3, 0, 4, 0], compressed)))
    order = [7, 0, 3, 5, 2, 3]
    assert catalog.bytes_before(np.array(order)).tolist() == list(map(offset_of, order))
