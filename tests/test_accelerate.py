"""How `accelerate` comes and goes. test_accelerated_calls.py compares what calls give."""

import inspect
import pickle
import sys
import threading
import warnings

import numpy as np
import pytest
from numpy import median as imported_before
from processes import run_python

import fastops

X = np.array([1.0, 2.0, 4.0])


def test_it_counts_calls_and_reasons():
    with fastops.accelerate() as calls:
        assert np.median(X) == imported_before(X) == 2
        assert np.median(X.astype(object)) == 2
        with pytest.raises(ValueError, match=r"Quantiles must be in the range \[0, 1\]"):
            np.quantile(X, 2)
    np.median(X)
    assert calls.taken == {"numpy.median": 2}
    assert calls.passed_on["numpy.median"] == {"dtype object": 1}
    assert "must be from 0 to 1" in str(calls.passed_on["numpy.quantile"])
    assert "numpy.median: 2 taken, 1 passed on\n    1  dtype object" in repr(calls)


def test_it_nests_and_leaving_restores_everything():
    def state():
        return np.median, np.median.__wrapped__.__code__, list(sys.meta_path)

    before = state()
    with fastops.accelerate() as outer:
        with pytest.raises(KeyError), fastops.accelerate() as inner, outer:  # noqa: PT012
            np.median(X)
            raise KeyError
        np.median(X)
        assert state() != before
    assert state() == before
    assert (outer.taken, inner.taken) == ({"numpy.median": 2}, {"numpy.median": 1})
    with outer:
        np.nanmedian(X)
    assert state() == before
    assert outer.taken == {"numpy.nanmedian": 1}

    fastops.accelerate()
    np.median(X)
    again = fastops.accelerate()
    assert again.taken == {"numpy.median": 1}
    again.stop()
    assert state() == before


def test_functions_stay_what_they_are():
    def looks():
        return inspect.signature(np.quantile), inspect.getsource(np.quantile), np.quantile.__doc__

    before = looks()
    with fastops.accelerate():
        assert looks() == before
        assert pickle.loads(pickle.dumps(imported_before)) is np.median


def test_warnings_are_numpys_and_point_at_the_caller():
    with fastops.accelerate() as calls:
        with pytest.warns(RuntimeWarning, match="All-NaN") as caught:
            np.nanmedian(np.full((2, 3), np.nan), 1)
        with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
            np.nanmedian([np.nan])
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert not calls.passed_on


def test_threads_are_all_counted():
    def work():
        for _ in range(500):
            np.median(X)

    with fastops.accelerate() as calls:
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert calls.taken == {"numpy.median": 2000}


@pytest.mark.filterwarnings("ignore:Cannot convert float safely")  # NumPy 2.5 and later
def test_fastops_numpy_may_take_numpys_place(monkeypatch):
    for name in ("median", "nanquantile", "tril_indices"):
        monkeypatch.setattr(np, name, getattr(fastops.numpy, name))
    assert np.median(np.array([1, 3], "u4")) == 2
    assert np.median([1j, 3j]) == 2j
    assert np.nanquantile(X.astype(np.longdouble), 0.5) == 2
    assert len(np.tril_indices(2.0)[0]) == 3


def test_it_is_opt_in_and_imports_no_library():
    code = """
        assert np.median.__wrapped__.__code__.co_names[0] == "_ureduce"
        before = set(sys.modules)
        calls = fastops.accelerate()
        np.median([1, 2])
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(new - sys.stdlib_module_names - {"numpy", "fastops"}, calls.taken)
    """
    assert run_python(code).replace("cython_runtime", "") == "set() {'numpy.median': 1}"


def test_libraries_imported_meanwhile_work_then_and_afterwards():
    for library in ("pandas", "xarray", "bottleneck", "astropy", "scipy", "dask"):
        pytest.importorskip(library)
    code = """
        import pickle
        def work():
            x = np.array([1.0, 2.0, 9.0])
            assert np.median(x * u.m) == 2 * u.m and np.median(da.from_array(x), 0).compute() == 2
            assert pd.Series(x).median() == xr.DataArray(x).median() == nanmedian(x) == 2
            assert xr.DataArray(x).rolling(dim_0=3).median()[2] == median_filter(x, 3)[1] == 2
            assert sigma_clipped_stats(x)[1] == pickle.loads(pickle.dumps(nanmedian))(x) == 2

        with fastops.accelerate() as calls:
            import astropy.units as u, dask.array as da, pandas as pd, xarray as xr, bottleneck
            from astropy.stats import sigma_clipped_stats
            from bottleneck import nanmedian
            from scipy.ndimage import median_filter
            work()
        assert type(nanmedian) is type(bottleneck.move_median) is type(len)
        total = sum(calls.taken.values())
        work()
        print(*sorted(calls.taken), "left alone" in repr(calls))
        with fastops.accelerate() as again:
            work()
        print(sum(again.taken.values()) == total)
    """
    assert run_python(code).split() == [
        "astropy.stats.sigma_clipped_stats", "bottleneck.nanmedian", "numpy.median",
        "pandas.Series.median", "scipy.ndimage.median_filter", "xarray.DataArray.median",
        "xarray.DataArrayRolling.median", "False", "True",
    ]  # fmt: skip


def test_an_unknown_version_is_left_alone(tmp_path):
    (tmp_path / "bottleneck.py").write_text("")
    code = "calls = fastops.accelerate(); import bottleneck; print(calls)"
    output = run_python(code, f"import sys; sys.path.insert(0, {str(tmp_path)!r})")
    assert "bottleneck.median: left alone, as this version is not supported" in output


def test_the_notebook_extension():
    pytest.importorskip("IPython")
    code = """
        from IPython import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("%load_ext fastops\\nimport numpy as np\\nnp.median([1]);")
        print(calls := fastops.accelerate())
        shell.run_cell("%unload_ext fastops")
        print(repr(calls)[:14])
    """
    assert run_python(code).splitlines()[-3:] == [
        "fastops is on", "numpy.median: 1 taken, 0 passed on", "fastops is off"
    ]  # fmt: skip
