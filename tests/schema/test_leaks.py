import pytest

from support import run_python

# The smallest allocation, leaked on any one path, would come to 1.2 MB.
SOURCE = """
    import os
    import sys

    import numpy as np
    import tfrio

    values = {"i": [1, 300], "f": np.float32([1, 2]), "s": [b"bytes", "text"]}
    record = tfrio.encode_example(values)
    sequence = tfrio.encode_sequence_example(values, {"steps": [[1], [2, 3]]})
    fits = {"f": tfrio.FixedLenFeature([2], "float32"), "s": tfrio.RaggedFeature("string")}
    too_narrow = fits | {"i": tfrio.FixedLenFeature([2], "int8")}
    uneven = {"i": tfrio.FixedLenSequenceFeature([3], "int64", allow_missing=True)}
    writer = tfrio.TFRecordWriter(os.devnull)

    def fails(error, function, *arguments):
        try:
            function(*arguments)
        except error:
            return
        raise AssertionError(f"{function} succeeded")

    def run(rounds):
        for _ in range(rounds):
            writer.write(tfrio.encode_example(values))
            writer.write_example(values)
            writer.write_batch(values)
            tfrio.decode_example(record, copy=False)
            tfrio.decode_sequence_example(sequence)
            tfrio.parse_example([record, record], fits)
            tfrio.parse_single_example(record, fits, copy=False)
            fails(tfrio.ParseError, tfrio.parse_example, [record], too_narrow)
            fails(tfrio.ParseError, tfrio.parse_example, [record], uneven)
            fails(tfrio.ParseError, tfrio.decode_example, record[:-1])
            fails((TypeError, ValueError), tfrio.encode_example, values | {"z": [1, "a"]})
        with open("/proc/self/statm") as statm:
            resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        inputs = (record, sequence, *values.values(), *values["s"])
        return resident, sum(map(sys.getrefcount, inputs))

    before, after = run(15_000), run(80_000)
    writer.close()
    print(after[0] - before[0], after[1] - before[1])
"""


@pytest.mark.slow
def test_a_million_reads_writes_and_failures_leak_nothing():
    bytes_gained, references_gained = map(int, run_python(SOURCE, timeout=280).split())
    assert bytes_gained < 1_000_000
    assert references_gained == 0
