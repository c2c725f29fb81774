"""Windows over any Source, beside the same steps cut from its whole records."""

import pickle
import struct
import sys
import tracemalloc

import numpy as np
import pytest

import tfrio
from support import frame, require
from web_server import WebServer

Ragged = tfrio.RaggedFeature
STEPS = 6
SPECS = {
    "fixed": tfrio.FixedLenFeature([STEPS, 2], "int32"),
    "default": tfrio.FixedLenFeature([STEPS], "int64", default_value=range(STEPS)),
    "rows": tfrio.FixedLenSequenceFeature([2], "float64", allow_missing=True),
    "words": Ragged("string"),
    "var": tfrio.VarLenFeature("int64"),
    "raw": tfrio.RawFeature([-1, 2], "int16"),
    "raw_columns": tfrio.RawFeature([STEPS, -1], "uint8"),
    "shaped": tfrio.ShapedFeature("int64"),
    "shaped_raw": tfrio.ShapedFeature("float64", raw=True),
    "lengths": Ragged("float32", "flat", [Ragged.RowLengths("outer"), Ragged.UniformRowLength(2)]),
    "splits": Ragged("int64", "values", [Ragged.RowSplits("starts")]),
}


def mixed_record(rng):
    def integers(*shape):
        return rng.integers(-300, 300, shape)

    values = {
        "fixed": integers(STEPS, 2),
        "rows": integers(STEPS, 2) / 4,
        "words": [rng.bytes(n) for n in rng.integers(0, 200, STEPS)],
        "var": integers(STEPS),
        "raw": rng.bytes(STEPS * 4),
        "raw_columns": rng.bytes(STEPS * 3),
        "shaped": integers(STEPS, 3, 2),
        "shaped_shape": [STEPS, 3, 2],
        "shaped_raw": integers(STEPS, 2).astype(float).tobytes(),
        "shaped_raw_shape": [STEPS, 2],
        "flat": integers(7, 2) / 2,
        "outer": rng.permutation([0, 0, 1, 1, 2, 3]),
        "values": integers(5),
        "starts": [0, 0, 2, 2, 3, 5, 5],
    }
    return tfrio.encode_example(values)


def listed(value):
    if isinstance(value, tfrio.Sparse):
        value = value.values
    if isinstance(value, list):
        return list(map(listed, value))
    return (
        value.to_list() if isinstance(value, tfrio.Ragged) else np.asarray(value, object).tolist()
    )


def cut(records, offsets):
    """Yield each step's window of lists of steps, and which of its steps are real."""
    for steps in records:
        for own in range(len(steps)):
            places = [min(max(own + offset, 0), len(steps) - 1) for offset in offsets]
            yield [steps[p] for p in places], [0 <= own + o < len(steps) for o in offsets]


def taken(samples, key):
    return [(listed(values[key]), valid[key].tolist()) for values, valid in samples]


@pytest.mark.parametrize("key", SPECS)
def test_every_kind_of_step_axis(tmp_path, key):
    rng = np.random.default_rng(0)
    (tmp_path / "data").write_bytes(frame(*(mixed_record(rng) for _ in range(3))))
    source = tfrio.Source(tmp_path / "data", SPECS)
    records = [listed(record[key]) for record in source]
    for offsets in (range(-1, 3), [4, -9, 0, 0]):
        samples = tfrio.windows(source, {key: offsets})
        expected = list(cut(records, offsets))
        assert taken(samples, key) == expected
        values, valid = samples.batch([7, 0, 17])
        found = list(zip(listed(values[key]), valid[key].tolist(), strict=True))
        assert found == [expected[7], expected[0], expected[17]]
    next_steps = [(steps[0], valid[0]) for steps, valid in cut(records, [1])]
    assert taken(tfrio.windows(source, {key: 1}), key) == next_steps


def test_a_mangled_record_gives_its_own_steps_or_an_error(tmp_path):
    rng, agreed = np.random.default_rng(1), 0
    for number in range(300):
        key = list(SPECS)[number % len(SPECS)]
        stored = tfrio.decode_example(mixed_record(rng))
        own = {"lengths": ("flat", "outer"), "splits": ("values", "starts")}.get(key)
        record = bytearray(
            tfrio.encode_example(
                {k: stored[k] for k in own or (key, f"{key}_shape", "var") if k in stored}
            )
        )
        record[rng.integers(len(record))] = rng.choice([0, 1, 2, 8, 10, 18, 26, 128])
        (tmp_path / str(number)).write_bytes(frame(bytes(record)))
        source = tfrio.Source(tmp_path / str(number), {key: SPECS[key]})
        try:
            steps = listed(source[0][key])
        except tfrio.ParseError:
            with pytest.raises(tfrio.ParseError):
                list(tfrio.windows(source, {key: [0]}))
        else:
            assert repr(taken(tfrio.windows(source, {key: [0]}), key)) == repr(
                list(cut([steps], [0]))
            )
            agreed += 1
    assert 100 < agreed < 280


EPISODE = {
    "id": tfrio.FixedLenFeature([], "int64"),
    "steps": {"frame": Ragged("string"), "action": Ragged("int64")},
}
OFFSETS = {"steps/frame": [-1, 0], "steps/action": range(3), "id": None}
FRAME_SIZE = 3000


def frame_of(episode, step):
    return np.random.default_rng([episode, step]).bytes(FRAME_SIZE)


def write_episodes(path, lengths, first=0, **options):
    with tfrio.TFRecordWriter(path, features=EPISODE, **options) as writer:
        for episode, length in enumerate(lengths, first):
            frames = [frame_of(episode, step) for step in range(length)]
            actions = 1000 * episode + np.arange(length)
            writer.write_example({"id": episode, "steps": {"frame": frames, "action": actions}})
    return path


def checked_actions(samples):
    """Return each sample's own action, having checked that its other values belong with that."""
    actions = []
    for values, valid in samples:
        episode, step = divmod(int(values["steps/action"][0]), 1000)
        assert values["id"] == episode and valid["id"]
        assert list(values["steps/frame"]) == [frame_of(episode, max(step + n, 0)) for n in (-1, 0)]
        actions.append(1000 * episode + step)
    return actions


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_items_go_by_record_and_then_by_step(tmp_path, suffix):
    options = {"options": "GZIP"} if suffix else {}
    paths = [
        write_episodes(tmp_path / f"a{suffix}", [2, 0, 3], **options),
        write_episodes(tmp_path / f"b{suffix}", [], **options),
        write_episodes(tmp_path / f"c{suffix}", [1], first=3, **options),
    ]
    source = tfrio.Source(paths, EPISODE)
    samples = pickle.loads(pickle.dumps(tfrio.windows(source, OFFSETS)))
    assert checked_actions(samples) == [0, 1, 2000, 2001, 2002, 3000]
    assert checked_actions(samples[::-2]) == [3000, 2001, 1]
    assert samples.record(2) == source.record(2)
    assert checked_actions(tfrio.windows(source[[3, 0, 3]], OFFSETS)) == [3000, 0, 1, 3000]
    assert len(tfrio.windows(source[:0], OFFSETS)) == 0
    assert samples.batch([])[1]["steps/action"].shape == (0, 3)


def test_samples_are_saved_through_make(tmp_path):
    samples = tfrio.windows(tfrio.Source(write_episodes(tmp_path / "a", [3]), EPISODE), OFFSETS)
    with pytest.raises(TypeError, match="give make="):
        tfrio.write_shards(tmp_path / "samples", samples, processes=1)
    paths = tfrio.write_shards(tmp_path / "samples", samples, lambda item: item[0], processes=1)
    assert checked_actions((each, {"id": True}) for each in tfrio.read_examples(paths)) == [0, 1, 2]


def png(pixels):
    record = tfrio.encode_example({"image": pixels}, {"image": tfrio.ImageFeature()})
    return tfrio.decode_example(record)["image"][0]


def test_feature_lists(tmp_path):
    require("PIL")
    lists = {
        "rgb": tfrio.ImageFeature((2, 3, 3)),
        "pose": tfrio.FixedLenSequenceFeature([2], "float32"),
        "tags": Ragged("int64"),
    }
    context = {"tags": Ragged("string")}
    rng = np.random.default_rng(0)
    with tfrio.TFRecordWriter(tmp_path / "videos") as writer:
        for length in (4, 2):
            steps = {
                "rgb": [[png(rng.integers(0, 256, (2, 3, 3), np.uint8))] for _ in range(length)],
                "pose": rng.random((length, 2), np.float32),
                "tags": [list(range(n)) for n in range(length)],
            }
            writer.write_sequence_example({"tags": [b"clip"]}, steps)
    source = tfrio.Source(tmp_path / "videos", context, sequence_features=lists)
    samples = tfrio.windows(source, dict.fromkeys(lists, (0, 2)))
    for key in lists:
        assert taken(samples, key) == list(cut([listed(s[key]) for _, s in source], (0, 2)))
    assert samples.batch([0, 5])[0]["rgb"].shape == (2, 2, 2, 3, 3)
    assert tfrio.windows(source, {"pose": 0, "tags": None})[0][0]["tags"].tolist() == [b"clip"]


def field(number, body):
    return bytes([number << 3 | 2, len(body)]) + body


def test_values_that_are_not_packed(tmp_path):
    floats = b"".join(b"\x0d" + struct.pack("<f", n) for n in (1, 2, 3))
    unpacked = field(1, field(1, field(1, b"x") + field(2, field(2, floats))))
    (tmp_path / "data").write_bytes(frame(unpacked, tfrio.encode_example({"x": [4.0]})))
    samples = tfrio.windows(
        tfrio.Source(tmp_path / "data", {"x": Ragged("float32")}), {"x": [0, 1]}
    )
    assert taken(samples, "x") == list(cut([[1, 2, 3], [4]], [0, 1]))


@pytest.mark.parametrize(
    "damaged", [frame_of(1, 4)[100:120], b"\xec\x07\xed\x07"], ids=["frame", "action"]
)
def test_damage_to_a_step_is_found_by_the_samples_that_use_it(tmp_path, damaged):
    path = write_episodes(tmp_path / "data", [3, 9])
    tfrio.windows(tfrio.Source(path, EPISODE), OFFSETS, index=tmp_path / "index")
    content = bytearray(path.read_bytes())
    content[content.index(damaged)] ^= 1
    path.write_bytes(content)

    source = tfrio.Source(path, EPISODE, check_crc=False)
    samples = tfrio.windows(source, OFFSETS, index=tmp_path / "index")
    users = [7, 8] if len(damaged) == 20 else [5, 6, 7]
    assert len(checked_actions(samples[[n for n in range(12) if n not in users]])) == 12 - len(
        users
    )
    for number in users:
        with pytest.raises(tfrio.DataLossError, match="data: record 1: .*checksum"):
            samples[number]
    with pytest.raises(tfrio.DataLossError, match="record 1"):
        tfrio.windows(source, OFFSETS)
    assert checked_actions(tfrio.windows(source[:1], OFFSETS)) == [0, 1, 2]


def test_an_index_of_other_data_is_refused(tmp_path):
    path = write_episodes(tmp_path / "data", [3])
    tfrio.windows(tfrio.Source(path, EPISODE), OFFSETS, index=tmp_path / "index")
    write_episodes(path, [3], first=1)
    with pytest.raises(tfrio.DataLossError, match="stale"):
        tfrio.windows(tfrio.Source(path, EPISODE), OFFSETS, index=tmp_path / "index")


def test_one_pass_and_then_only_the_bytes_that_samples_use(tmp_path):
    require("fsspec", "aiohttp")
    size = write_episodes(tmp_path / "data", [100] * 4).stat().st_size
    index = tmp_path / "index"
    with WebServer(tmp_path) as server:
        source = tfrio.Source(f"{server.url}/data", EPISODE)
        server.clear_log()
        tfrio.windows(source, OFFSETS, index=index)
        assert 0.99 * size < server.sent < 1.1 * size

        server.clear_log()
        other_offsets = {"id": None, "steps/action": range(9), "steps/frame": [-1, 0]}
        samples = tfrio.windows(source[1:], other_offsets, index=index)
        assert server.sent < size / 10

        server.clear_log()
        assert checked_actions(samples[[5, 150, 299]]) == [1005, 2050, 3099]
        assert server.sent < 3 * 2 * FRAME_SIZE + 200


def test_the_index_takes_few_bytes_a_step(tmp_path):
    record = tfrio.encode_example({"id": 0, "steps/frame": [b"a"] * 500, "steps/action": [0] * 500})
    (tmp_path / "data").write_bytes(frame(*[record] * 100))
    source = tfrio.Source(tmp_path / "data", EPISODE)
    tfrio.windows(source[:1], OFFSETS)
    tracemalloc.start()
    samples = tfrio.windows(source, OFFSETS)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 20 * len(samples)


def test_a_loader_shuffles_steps_among_ranks_and_resumes(tmp_path):
    source = tfrio.Source(write_episodes(tmp_path / "data", [7, 8, 9]), EPISODE)
    samples = tfrio.windows(source, OFFSETS)

    def loader(rank, of=samples):
        return tfrio.Loader(of, batch_size=4, shuffle=True, seed=1, rank=rank, world_size=2)

    def actions(batches):
        return [n for values, _ in batches for n in values["steps/action"][:, 0].tolist()]

    first, second = actions(loader(0)), actions(loader(1))
    assert first != sorted(first) and sorted(first + second) == checked_actions(samples)

    stopped, resumed = loader(0), loader(0, tfrio.windows(source, OFFSETS))
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert actions(resumed) == first[4:]
    with pytest.raises(ValueError):
        loader(0, tfrio.windows(source[::-1], OFFSETS)).load_state_dict(stopped.state_dict())


@pytest.mark.parametrize(
    ("values", "spec", "message"),
    [
        ({"x": [1, 2, 3]}, Ragged("int64"), "different numbers of steps"),
        ({"x": [1.0, 2.0]}, Ragged("int64"), "'x'.*float"),
        ({"x": [1] * 5}, tfrio.FixedLenSequenceFeature([2], "int64", True), "do not divide"),
        ({"x": [1, 2]}, tfrio.FixedLenFeature([3], "int64"), "expected 3 steps"),
        ({}, tfrio.RawFeature([-1], "uint8"), "'x'.*keys present"),
        ({"x": [1], "n": [2, -1]}, Ragged("int64", "x", [Ragged.RowLengths("n")]), "impossible"),
        ({"x": [1, 2], "x_shape": [2, 2**62]}, tfrio.ShapedFeature("int64"), "do not fit"),
    ],
)
def test_a_record_that_does_not_fit_is_named(tmp_path, values, spec, message):
    (tmp_path / "data").write_bytes(frame(tfrio.encode_example(values | {"y": [1, 2]})))
    source = tfrio.Source(tmp_path / "data", {"x": spec, "y": Ragged("int64")})
    with pytest.raises(tfrio.ParseError, match=f"data: record 0: .*{message}"):
        tfrio.windows(source, {"x": 0, "y": 0})


def test_a_step_that_does_not_decode_is_named(tmp_path):
    records = [tfrio.encode_example({"x": values}) for values in ([1, 2], [3, 999])]
    (tmp_path / "data").write_bytes(frame(*records))
    samples = tfrio.windows(tfrio.Source(tmp_path / "data", {"x": Ragged("uint8")}), {"x": [0]})
    with pytest.raises(tfrio.ParseError, match="data: record 1: feature 'x'.*999"):
        samples.batch([3, 0])


@pytest.mark.parametrize(
    ("offsets", "error", "message"),
    [
        ({"action": 0}, ValueError, "no feature 'action'.*'steps/action'"),
        ({"id": 0}, ValueError, "'id' is a scalar"),
        ({"id": None}, ValueError, "at least one"),
        ({"steps/action": []}, ValueError, "empty"),
        ({"steps/action": [0.5]}, TypeError, "must be ints"),
        ({"steps/action": [-(2**63)]}, ValueError, "within"),
        (["steps/action"], TypeError, "must be a dict"),
    ],
)
def test_bad_offsets(tmp_path, offsets, error, message):
    source = tfrio.Source(write_episodes(tmp_path / "data", [2]), EPISODE)
    with pytest.raises(error, match=message):
        tfrio.windows(source, offsets)


def calls_made_by(function):
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        function()
    finally:
        sys.setprofile(None)
    return events.count("call") + events.count("c_call")


def test_the_work_is_linear_in_the_features(tmp_path):
    def calls(count):
        features = {f"f{n}": Ragged("int64") for n in range(count)}
        (tmp_path / str(count)).write_bytes(frame(tfrio.encode_example(dict.fromkeys(features, 1))))
        source = tfrio.Source(tmp_path / str(count), features)
        samples = []
        built = calls_made_by(
            lambda: samples.append(tfrio.windows(source, dict.fromkeys(features, 0)))
        )
        samples[0][0]
        return np.array([built, calls_made_by(lambda: samples[0][0])])

    assert (calls(300) < 11 * calls(30)).all()


def write_videos(path, shapes, spec):
    rng = np.random.default_rng(0)
    videos = [rng.integers(0, 256, shape, np.uint8) for shape in shapes]
    with tfrio.TFRecordWriter(
        path, features={"rgb": tfrio.ImageFeature((None,) * 3 + (3,))}
    ) as out:
        for video in videos:
            out.write_example({"rgb": video})
    return tfrio.Source(path, {"rgb": spec})


@pytest.mark.parametrize("offsets", [range(-2, 2), 9], ids=["steps", "one step"])
@pytest.mark.parametrize("width", [3, 4], ids=["one size", "two sizes"])
def test_a_frame_that_several_rows_need_is_decoded_once(tmp_path, monkeypatch, width, offsets):
    require("PIL")
    spec = tfrio.ImageFeature((None, None, None, 3))
    source = write_videos(tmp_path / "data", [(5, 2, 3, 3), (3, 2, width, 3)], spec)
    whole = list(cut([listed(video["rgb"]) for video in source], np.ravel(offsets)))
    expected = [steps[0] if offsets == 9 else steps for steps, _ in whole]
    samples, decoded, decode = tfrio.windows(source, {"rgb": offsets}), [], type(spec)._decode

    def counting(self, strings, *arguments, **keywords):
        decoded.extend(strings)
        return decode(self, strings, *arguments, **keywords)

    monkeypatch.setattr(tfrio.ImageFeature, "_decode", counting)
    order = [7, 0, 1, 6, 2, 2, 4]
    assert listed(samples.batch(order)[0]["rgb"]) == [expected[n] for n in order]
    assert len(decoded) == len(set(decoded)) == (2 if offsets == 9 else 8)

    rows = [values["rgb"] for values, _ in samples.__getitems__(order)]
    assert listed(rows) == [expected[n] for n in order]
    assert not np.shares_memory(rows[4], rows[5])


def test_a_shared_frame_that_is_broken_is_named(tmp_path):
    require("PIL")
    sound = png(np.zeros((2, 2, 3), np.uint8))
    records = [tfrio.encode_example({"rgb": frames}) for frames in ([sound], [sound, sound[:40]])]
    (tmp_path / "data").write_bytes(frame(*records))
    source = tfrio.Source(tmp_path / "data", {"rgb": tfrio.ImageFeature((None, 2, 2, 3))})
    with pytest.raises(tfrio.ParseError, match="data: record 1: feature 'rgb'"):
        tfrio.windows(source, {"rgb": [0, 1]}).batch([0, 1, 2])


def test_frames_are_fitted(tmp_path):
    require("PIL")
    spec = tfrio.ImageFeature((None, 4, 4, 3), fit="crop")
    source = write_videos(tmp_path / "data", [(3, 8, 12, 3), (2, 9, 6, 3)], spec)
    expected = [steps for steps, _ in cut([listed(video["rgb"]) for video in source], [-1, 0])]
    samples = tfrio.windows(source, {"rgb": [-1, 0]})
    for numbers in ([0, 1, 2, 3, 4], [4, 2]):
        values, _ = samples.batch(numbers)
        assert values["rgb"].shape == (len(numbers), 2, 4, 4, 3)
        assert values["rgb"].tolist() == [expected[n] for n in numbers]
