import random

import numpy as np
import pytest

import tfrio
from support import run_python


def bitwise_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


@pytest.mark.parametrize(
    ("data", "crc"),
    [
        (bytes(32), 0x8A9136AA),
        (b"\xff" * 32, 0x62A8AB43),
        (bytes(range(32)), 0x46DD794E),
        (bytes(range(31, -1, -1)), 0x113FDB5C),
    ],
)
def test_crc32c_matches_rfc_3720(data, crc):
    assert tfrio.crc32c(data) == crc


def test_crc32c_continues_and_takes_any_buffer():
    data = random.Random(0).randbytes(3000)
    expected = bitwise_crc32c(data)
    assert tfrio.crc32c(data[700:], tfrio.crc32c(data[:700])) == expected
    assert tfrio.crc32c(value=tfrio.crc32c(data[:1]), data=bytearray(data[1:])) == expected
    assert tfrio.crc32c(np.frombuffer(data, np.uint8).repeat(2)[::2]) == expected


def test_masked_crc32c_is_what_a_record_stores():
    assert tfrio.masked_crc32c(b"hello").to_bytes(4, "little").hex() == "bb1f1c19"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [((), TypeError), (("text",), TypeError), ((b"", -1), ValueError), ((b"", 2**32), ValueError)],
)
def test_crc32c_refuses_wrong_arguments(arguments, error):
    with pytest.raises(error):
        tfrio.crc32c(*arguments)


def test_portable_kernels_can_be_forced():
    env = {"TFRIO_KERNELS": "portable,pillow"}
    printed = run_python("import tfrio; print(tfrio.kernels())", env=env)
    kernels = dict.fromkeys(["crc32c", "varint", "resize"], "portable")
    assert printed.strip() == str(kernels | {"jpeg": "pillow"})


def test_every_public_name_exists():
    assert [name for name in tfrio.__all__ if not hasattr(tfrio, name)] == []
    assert not hasattr(tfrio, "no_such_name")


def test_import_loads_only_numpy_and_the_lazy_loader():
    printed = run_python("""
        import sys, numpy
        before = set(sys.modules)
        import tfrio
        packages = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(sorted(packages - sys.stdlib_module_names - {"numpy"}))
    """)
    assert printed.strip() == "['lazy_loader', 'tfrio']"


@pytest.mark.slow
def test_a_daemon_thread_that_reads_does_not_crash_the_exit(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "data", "GZIP") as writer:
        writer.write_batch({"id": np.arange(50_000)})
    source = """
        import sys, threading, tfrio

        def read_for_ever():
            features = {"id": tfrio.FixedLenFeature([], "int64")}
            while True:
                for _ in tfrio.read_batches(sys.argv[1], features, 4096, threads=1):
                    has_read.set()

        has_read = threading.Event()
        threading.Thread(target=read_for_ever, daemon=True).start()
        print(has_read.wait(60))
    """
    for _ in range(3):
        assert run_python(source, tmp_path / "data").strip() == "True"
