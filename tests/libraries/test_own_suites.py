"""The tests that the libraries ship: whatever passes without `accelerate` passes with it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.libraries

ORDER = "median or quantile or percentile or describe"

# Files of a library, the words that choose among their tests, and calls that must have been taken.
SUITES = {
    "numpy": (
        "lib/tests/test_function_base.py lib/tests/test_nanfunctions.py ma/tests/test_extras.py",
        ORDER,
        "numpy.median numpy.nanmedian numpy.quantile numpy.nanquantile numpy.percentile "
        "numpy.nanpercentile",
    ),
    "bottleneck": (
        "tests",
        "median",
        "bottleneck.median bottleneck.nanmedian bottleneck.move_median",
    ),
    "scipy": ("ndimage/tests/test_filters.py", "median or rank", "scipy.ndimage.median_filter"),
    "astropy": (
        "stats/tests/test_sigma_clipping.py units/tests/test_quantity_non_ufuncs.py "
        "utils/masked/tests/test_function_helpers.py",
        f"{ORDER} or sigma_clip or completeness or coverage or signature",
        "astropy.stats.sigma_clipped_stats numpy.nanmedian",
    ),
    "sklearn": (
        "preprocessing/tests/test_data.py",
        "robust or quantile",
        "numpy.nanmedian numpy.nanpercentile",
    ),
    "pandas": (
        "tests/window tests/groupby tests/resample tests/reductions tests/frame/test_reductions.py "
        "tests/frame/methods/test_quantile.py tests/series/methods/test_quantile.py "
        "tests/frame/methods/test_describe.py tests/generic/test_finalize.py "
        "tests/extension/test_masked.py tests/extension/test_arrow.py",
        ORDER,
        "pandas.Series.median pandas.Series.quantile pandas.DataFrame.median "
        "pandas.DataFrame.quantile pandas.DataFrameGroupBy.median pandas.SeriesGroupBy.quantile "
        "pandas.DataFrameGroupBy.transform pandas.DatetimeIndexResampler.median "
        "pandas.Rolling.median pandas.Rolling.quantile "
        "pandas.Expanding.median",
    ),
    "xarray": (
        "tests/test_rolling.py tests/test_groupby.py tests/test_variable.py "
        "tests/test_dataarray.py tests/test_dataset.py tests/test_duck_array_ops.py",
        f"{ORDER} or test_reduce",
        "xarray.Variable.median xarray.Variable.quantile "
        "xarray.DataArrayGroupBy.quantile xarray.DataArrayRolling.median "
        "xarray.DatasetRolling.median",
    ),
}


def run_suite(library, folder, accelerates, only=()):
    files, words, _ = SUITES[library]
    root = Path(pytest.importorskip(library).__file__).parent
    (folder / "only.json").write_text(json.dumps(only))
    (folder / "pytest.ini").touch()
    options = (
        f"-q -p under_accelerate -p no:cacheprovider -c pytest.ini --rootdir={root} --tb=short"
    )
    done = subprocess.run(
        [
            *(sys.executable, "-m", "pytest", *options.split(), "-k", words),
            *("--disable-warnings", f"--confcutdir={root}"),
            *(str(root / file) for file in files.split()),
        ],
        cwd=folder,
        env=os.environ
        | {"PYTHONPATH": str(Path(__file__).parent), "ACCELERATES": "1" * accelerates},
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1), done.stdout[-5000:] + done.stderr
    (folder / f"accelerated-{accelerates}.log").write_text(done.stdout)
    return json.loads((folder / "outcome.json").read_text())


@pytest.mark.parametrize("library", SUITES)
def test_a_librarys_own_tests(library, tmp_path):
    outcome = run_suite(library, tmp_path, True)
    assert outcome["ran"] > 2 * len(outcome["failed"])
    assert set(SUITES[library][2].split()) <= outcome["taken"].keys()
    if failed := outcome["failed"]:
        assert failed == run_suite(library, tmp_path, False, failed)["failed"]
