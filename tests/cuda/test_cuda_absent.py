"""With no GPU or no extra, the CPU works as ever and a request for CUDA says what is missing."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

REQUESTS = """
import sys, fastops
assert fastops.nanmedian([1, 2, 4]) == 2
fastops.CUDAPlace(0)
assert not {"numba", "cupy", "torch"} & set(sys.modules)
%s
for request in [
    lambda: fastops.tril_indices(3, 3, device="cuda"),
    lambda: fastops.triu_indices(0, 0, device="cuda:0"),
    lambda: fastops.to_tensor([1], place=fastops.CUDAPlace(0)),
    lambda: fastops.static.Executor("cuda"),
]:
    try:
        request()
    except RuntimeError as error:
        print(error)
assert fastops.median([1, 2]) == 1.5
"""


def complaints(setup):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-P", "-c", REQUESTS % setup]
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert len(lines) == 4
    return lines


def test_without_the_extra():
    for line in complaints("sys.modules['numba_cuda'] = None"):
        assert 'pip install ".[cuda]"' in line


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda extra")
def test_without_a_gpu():
    for line in complaints(""):
        assert "NVIDIA GPU and its driver" in line
