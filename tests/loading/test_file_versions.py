"""Changes that leave a file's size, time or ends as they were, and changes that harm no record."""

import contextlib
import os
import pickle
import shutil

import numpy as np
import pytest

import tfrio
from support import frame

PAYLOADS = [b"%04d" % number for number in range(100)]
EDITED = [*PAYLOADS[:50], b"edit", *PAYLOADS[51:]]
FEATURES = {"text": tfrio.FixedLenFeature([], "string")}
ORDER = np.arange(100)[::-1]


def content(payloads):
    return frame(*(tfrio.encode_example({"text": payload}) for payload in payloads))


def read(source):
    return source.batch(ORDER)["text"].tolist()[::-1]


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(content(PAYLOADS))
    os.utime(path, (1000, 1000))
    # Some systems give the same time to all that happens within one tick of their clock.
    tick = tmp_path / "tick"
    while not tick.exists() or tick.stat().st_ctime_ns <= path.stat().st_ctime_ns:
        tick.touch()
    return path


@pytest.mark.parametrize("change", ["longer", "time restored", "then moved", "then removed"])
def test_an_edit_in_the_middle_is_noticed(path, change):
    source = tfrio.Source(path, FEATURES)
    assert read(source) == PAYLOADS
    path.write_bytes(content(EDITED + [b"more"] * (change == "longer")))
    if change == "time restored":
        os.utime(path, (1000, 1000))
    elif change == "then moved":
        path.rename(path.with_name("moved"))
    elif change == "then removed":
        path.unlink()
    with pytest.raises(tfrio.DataLossError, match="after it was opened"):
        read(source)


def test_other_records_under_the_old_time_are_noticed_without_a_scan(path):
    tfrio.build_index(path)
    source = tfrio.Source(path, FEATURES)
    path.write_bytes(content(PAYLOADS[::-1]))
    os.utime(path, (1000, 1000))
    with pytest.raises(tfrio.DataLossError, match="after it was opened"):
        read(source)


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_pickled_source_tells_a_copy_from_an_edit(path, is_edited, protocol):
    pickled = pickle.dumps(tfrio.Source(path, FEATURES), protocol)
    other = path.with_name("other")
    other.write_bytes(content(EDITED if is_edited else PAYLOADS))
    shutil.move(other, path)
    if is_edited:
        with pytest.raises(tfrio.DataLossError, match="after it was opened"):
            read(pickle.loads(pickled))
    else:
        assert read(pickle.loads(pickled)) == PAYLOADS


@pytest.mark.parametrize("opened", ["scanned", "indexed", "cut"])
def test_links_permissions_and_appending_are_no_change(path, opened):
    more = content([b"more"])
    if opened == "indexed":
        tfrio.build_index(path)
    append(path, more[:5] * (opened == "cut"))
    loader = tfrio.Loader(path, FEATURES, batch_size=100, shuffle=True, on_damage=[].append)
    for change in (
        lambda: path.chmod(0o600),
        lambda: os.link(path, path.with_name("link")),
        *[lambda: append(path, more)] * 3,
    ):
        change()
        assert sorted(text for batch in loader for text in batch["text"]) == PAYLOADS


def test_a_read_in_order_outlasts_the_replacement_of_its_file(path):
    payloads = [bytes([number]) * 10_000 for number in range(100)]
    path.write_bytes(frame(*payloads))
    records = tfrio.read_records(path)
    first = next(records)
    other = path.with_name("other")
    other.write_bytes(frame(*payloads[::-1]))
    other.replace(path)
    assert [first, *records] == payloads


def test_a_file_rewritten_during_a_read_in_order_is_not_passed_over_as_damage(path):
    payloads = [bytes([number]) * 10_000 for number in range(100)]
    path.write_bytes(frame(*payloads))
    damage = []
    records = tfrio.read_records(path, on_damage=damage.append)
    next(records)
    path.write_bytes(frame(*payloads[::-1]))
    os.utime(path, (1000, 1000))
    with pytest.raises(tfrio.DataLossError, match="after it was opened"):
        list(records)
    assert damage == []


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_sound_copy_does_not_vouch_for_the_original(path, is_edited):
    source = tfrio.Source(path, FEATURES)
    assert read(source) == PAYLOADS
    original = path.rename(path.with_name("original"))
    shutil.copy(original, path)
    if is_edited:
        original.write_bytes(content(EDITED))
        with pytest.raises(tfrio.DataLossError, match="after it was opened"):
            read(source)
    else:
        assert read(source) == PAYLOADS
        original.write_bytes(content(EDITED))
        assert read(source) == PAYLOADS


@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_new_inode_number_alone_is_no_change(path, is_mapped):
    """A FUSE mount numbers a file anew once the kernel has forgotten it."""
    tfrio.build_index(path)
    source = tfrio.Source(path, FEATURES)
    assert not is_mapped or read(source) == PAYLOADS
    os.replace(shutil.copy2(path, path.with_name("copy")), path)
    assert read(source) == PAYLOADS


@pytest.mark.parametrize("index", [False, True], ids=["scanned", "indexed"])
@pytest.mark.parametrize("change", ["rewritten", "replaced", "cut"])
def test_a_long_shuffle_over_many_files_gives_no_record_of_a_later_version(tmp_path, change, index):
    paths = [tmp_path / f"part-{number:02}" for number in range(20)]
    for path in paths:
        path.write_bytes(content(PAYLOADS))
        os.utime(path, (1000, 1000))
        if index:
            tfrio.build_index(path)
    source, order = tfrio.Source(paths, FEATURES), np.random.default_rng(0).permutation(2000)
    expected = [PAYLOADS[number % 100] for number in order]
    # By now the records are recognized by their checksums, and most files are not asked about.
    for _ in range(30):
        assert source.batch(order)["text"].tolist() == expected
    changed = paths[(order[0] // 100 + 1) % 20]
    if change == "replaced":
        changed.unlink()
    changed.write_bytes(content(PAYLOADS[:50] if change == "cut" else EDITED))
    if change == "replaced":
        with contextlib.suppress(tfrio.DataLossError):
            assert source.batch(order)["text"].tolist() == expected
    else:
        with pytest.raises(tfrio.DataLossError, match="after it was opened|shrank"):
            source.batch(order)
