import numpy as np

import tfrio
from support import require


def test_batches_that_end_by_size_do_not_depend_on_how_the_file_was_read(tmp_path):
    require("pyarrow")
    from tfrio import arrow

    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_batch({"x": np.zeros((12_000, 400), np.float32)})
    alone, together = (
        [len(batch) for batch in arrow.read(tmp_path / "a", threads=n)] for n in (1, 4)
    )
    assert alone == together
    assert len(alone) > 2
    assert len(set(alone[:-1])) == 1
