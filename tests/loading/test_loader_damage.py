import pytest

import tfrio
from numbered import FEATURES, flat, flip, ids, offset_of, write_shards


def read_on_ranks(loaders):
    epochs = [ids(loader) for loader in loaders]
    assert {len(epoch) for epoch in epochs} == {len(loaders[0])}
    return sorted(flat(flat(epochs)))


def on_two_ranks(paths, on_damage, **options):
    options |= {"world_size": 2, "on_damage": on_damage}
    return [tfrio.Loader(paths, FEATURES, 3, rank=rank, **options) for rank in range(2)]


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle_buffer": 4}])
@pytest.mark.parametrize("record", [0, 3, 15, 18])
@pytest.mark.parametrize("byte", [0, 9, 14], ids=["length", "checksum", "payload"])
def test_a_flip_costs_one_record_and_ranks_stay_in_step(tmp_path, options, record, byte):
    paths = write_shards(tmp_path, [19, 6])
    flip(paths[0], offset_of(record) + byte)
    damage = []
    seen = read_on_ranks(on_two_ranks(paths, damage.append, **options))
    assert seen == [number for number in range(25) if number != record]
    # With a buffer, each rank finds it as it counts. Otherwise the rank that owns the record does.
    reports = 2 if "shuffle_buffer" in options else 1
    lost = str(paths[0]), offset_of(record), offset_of(record + 1)
    assert [each[:3] for each in damage] == [lost] * reports
    with pytest.raises(tfrio.DataLossError):
        read_on_ranks(on_two_ranks(paths, None, **options))


def test_a_batch_that_loses_every_record_still_comes(tmp_path):
    (path,) = write_shards(tmp_path, [3])
    flip(path, offset_of(2) + 14)
    assert ids(tfrio.Loader(path, FEATURES, 1, on_damage=lambda _: None)) == [[0], [1], []]


@pytest.mark.parametrize("options", [{}, {"shuffle_buffer": 4}])
@pytest.mark.parametrize("cut_while_open", [False, True])
def test_a_cut_gzip_file_keeps_what_came_before(tmp_path, options, cut_while_open):
    paths = write_shards(tmp_path, [300, 20], compressed=True)
    damage = []
    loaders = on_two_ranks(paths, damage.append, **options)
    paths[0].write_bytes(paths[0].read_bytes()[:-500])
    if not cut_while_open:
        loaders = on_two_ranks(paths, damage.append, **options)
    sound = sorted(flat(ids(tfrio.read_batches(paths, FEATURES, 9, on_damage=lambda _: None))))
    assert 20 < len(sound) < 320
    assert read_on_ranks(loaders) == sound
    assert {each.path for each in damage} == {str(paths[0])}
