import os
import sys

import pytest

from conformance import CASES, check
from support import run_python


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_case(name):
    check(CASES[name])


@pytest.mark.slow
def test_all_cases_on_the_portable_kernels():
    source = """
        import tfrio
        from conformance import CASES, check

        for case in CASES.values():
            check(case)
        print(len(CASES), tfrio.kernels()["varint"])
    """
    env = {"TFRIO_KERNELS": "portable", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert run_python(source, env=env).split() == ["422", "portable"]
