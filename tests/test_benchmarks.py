import subprocess
import sys
from pathlib import Path

import pytest

IMPORT_EVERY_MODULE = """
import importlib, pkgutil, sys

sys.modules.update(dict.fromkeys(sys.argv[1:]))
sys.path.append(".")  # last, so that an installed fastops comes before the sources
for module in pkgutil.walk_packages(["benchmarks"], "benchmarks."):
    print(importlib.import_module(module.name).__name__)
"""


def test_asv_can_import_the_benchmarks_without_the_large_peers():
    pytest.importorskip("xarray")
    absent = [
        "astropy",
        "cupy",
        "cv2",
        "dask",
        "diplib",
        "duckdb",
        "flox",
        "numba",
        "numbagg",
        "polars",
        "scipy",
        "sklearn",
        "torch",
        "zarr",
    ]
    command = [sys.executable, "-P", "-c", IMPORT_EVERY_MODULE, *absent]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "benchmarks.suites" in done.stdout.split()
