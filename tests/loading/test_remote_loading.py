import os
import pickle

import pytest

import tfrio
from numbered import FEATURES, ids, write_shards
from s3_server import client, s3_options  # noqa: F401


@pytest.fixture
def options(request):
    return request.getfixturevalue("s3_options")


def upload(paths, options):
    fs = client(options)
    urls = [f"s3://bucket/{path.parent.name}/{path.name}" for path in paths]
    for path, url in zip(paths, urls, strict=True):
        fs.pipe_file(url, path.read_bytes())
    return urls


def test_source_with_and_without_an_index(tmp_path, options):
    paths = write_shards(tmp_path, [5, 0, 9, 2])
    urls = upload(paths[:3], options)
    assert tfrio.build_index(urls[2], storage_options=options) == f"{urls[2]}.index"
    source = tfrio.Source([*urls, paths[3]], FEATURES, storage_options=options)
    wanted = [13, 0, 15, 3, 4, 5, 6, 6]
    assert source.batch(wanted)["id"].tolist() == wanted
    assert pickle.loads(pickle.dumps(source))[7]["id"] == 7
    assert options["secret"] not in repr(source)

    if (child := os.fork()) == 0:
        try:
            os._exit(int(source[11]["id"]))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 11

    upload(write_shards(tmp_path, [5, 0, 10]), options)
    with pytest.raises(tfrio.DataLossError, match="does not fit"):
        tfrio.Source(urls, storage_options=options)


@pytest.mark.parametrize(
    ("compressed", "order"),
    [(False, {}), (False, {"shuffle": True}), (True, {"shuffle_buffer": 4})],
)
def test_an_epoch_begun_on_local_files_resumes_on_remote_ones(tmp_path, options, compressed, order):
    paths = write_shards(tmp_path, [11, 0, 20], compressed)
    order = order | {"rank": 1, "world_size": 2, "threads": 2}
    local = tfrio.Loader(paths, FEATURES, 4, **order)
    whole = ids(local)
    local.set_epoch(0)
    next(iter(local))
    remote = tfrio.Loader(upload(paths, options), FEATURES, 4, storage_options=options, **order)
    remote.load_state_dict(local.state_dict())
    assert ids(remote) == whole[1:]
