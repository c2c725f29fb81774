import pytest

import tfrio
from support import frame


def record(padding):
    return tfrio.encode_example({"text": b"x" * padding})


@pytest.mark.parametrize("shuffle_buffer", [1, 10])
def test_records_that_a_stale_index_hides_are_an_error(tmp_path, shuffle_buffer):
    path, small = tmp_path / "data", record(1)
    path.write_bytes(frame(small, record(1 + len(frame(small))), small))
    tfrio.build_index(path)
    # The same size, and the same first and last record, but one record more.
    size = path.stat().st_size
    assert path.write_bytes(frame(*[small] * 4)) == size

    features = {"text": tfrio.FixedLenFeature([], "string")}
    loader = tfrio.Loader(path, features, 1, shuffle_buffer=shuffle_buffer, drop_remainder=True)
    with pytest.raises(tfrio.DataLossError, match="more records than were counted"):
        list(loader)
