import tracemalloc

import awkward
import numpy as np
import oracle
import pytest
from awkward import pick

import fastops
from fastops._core.methods import METHODS

sparse = pytest.importorskip("scipy.sparse")

DTYPES = [np.dtype("f4"), np.dtype("f8"), *awkward.INTEGERS]
FORMATS = ["csr", "csc", "coo", "bsr", "lil", "dok"]


def draw(rng):
    """The same values, dense and sparse. Some stored ones are zero."""
    shape = tuple(pick(rng, [1, 2, 5, 17, 70, 700]) for _ in range(pick(rng, [1, 2, 2, 2, 3])))
    if np.prod(shape) > 6000:
        return draw(rng)
    dense = awkward.array(rng, shape, pick(rng, DTYPES), layout="c").copy()
    is_stored = rng.random(shape) < pick(rng, [0, 0.02, 0.3, 0.6, 0.95, 1])
    dense[~is_stored] = 0
    x = sparse.coo_array((dense[is_stored], np.nonzero(is_stored)), shape)
    if len(shape) == 2:
        with np.errstate(invalid="ignore"):
            x = (sparse.coo_matrix(x) if rng.random() < 0.3 else x).asformat(pick(rng, FORMATS))
    return dense, x.tocsr() if len(shape) == 1 and rng.random() < 0.5 else x


@pytest.mark.kernel
def test_against_the_oracle(rng, threads):
    for _ in range(150):
        dense, x = draw(rng)
        axis, q = awkward.axis(rng, dense.ndim), awkward.quantiles(rng)
        nodata = pick(rng, [None, None, 0, 1])
        method, skips = pick(rng, list(METHODS)), rng.random() < 0.5
        function = fastops.nanquantile if skips else fastops.quantile
        result = function(x, q, axis, method=method, nodata=nodata)
        oracle.check_quantiles(result, dense, q, axis, method, skips, nodata)
        oracle.check_mad(fastops.nanmad(x, axis, nodata=nodata), dense, axis, nodata=nodata)
        if type(axis) is int:
            function = fastops.nanmedian if skips else fastops.median
            values, indices = function(x, axis, mode="min", nodata=nodata)
            oracle.check_quantiles(values, dense, 0.5, axis, "lower", skips, nodata, indices)


@pytest.mark.parametrize("kind", ["csr_array", "csc_array", "coo_array"])
def test_duplicates_add_up_and_the_input_stays(kind):
    data, at = np.array([1.0, 5.0, 2.0, 7.0]), np.array([2, 0, 2, 1])
    parts = (data, (at, at * 0)) if kind == "coo_array" else (data, at, np.array([0, 4]))
    x = getattr(sparse, kind)(parts, (1, 3) if kind == "csr_array" else (3, 1))
    along = int(kind == "csr_array")
    assert fastops.median(x) == fastops.median(x, along).item() == 5
    assert fastops.quantile(x, 0, along).item() == 3
    assert x.data.tolist() == [1, 5, 2, 7]


def test_cost_follows_the_stored_entries():
    rows = np.array([5, 10**11, 10**12 - 1])
    x = sparse.coo_array((np.array([4.0, -2.0, 9.0]), (rows, [0, 0, 2])), (10**12, 3))
    tracemalloc.start()
    assert fastops.quantile(x, [0, 0.5, 1], 0).tolist() == [[-2, 0, 0], [0, 0, 0], [4, 0, 9]]
    assert fastops.nanmedian(x) == fastops.nanmad(x) == 0
    np.testing.assert_array_equal(fastops.median(x, 0, nodata=0), [1, np.nan, 9])
    assert fastops.median(x, 0, mode="min", nodata=0).indices.tolist() == [10**11, 0, 10**12 - 1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    with pytest.raises(ValueError, match=r"at most 2\*\*52"):
        fastops.median(sparse.coo_array((2**30, 2**30)))


def test_zero_size_keepdim_and_out():
    np.testing.assert_array_equal(fastops.median(sparse.csr_array((0, 2)), 0), [np.nan] * 2)
    assert fastops.median(sparse.csr_array((0, 2)), 1).shape == (0,)
    x, out = sparse.csr_matrix([[0, 2, 4], [0, 0, 1]]), np.zeros((2, 1))
    assert fastops.median(x, 1, keepdim=True, out=out) is out
    assert out.tolist() == [[2], [0]]


def test_what_needs_a_dense_array_says_so():
    x = sparse.csr_array(np.eye(2))
    for call in (
        lambda: fastops.log(x),
        lambda: fastops.equal(1, x),
        lambda: fastops.rolling(x, 2, 0),
        lambda: fastops.grouped(x, [0, 1], 0),
        lambda: fastops.median(x, where=np.ones(2, bool)),
        lambda: fastops.median(x, 0, weights=[1, 2]),
        lambda: fastops.median(np.eye(2), weights=x),
        lambda: fastops.sigma_clipped_stats(x),
        lambda: fastops.sigma_clip(x),
        lambda: fastops.to_tensor(x),
    ):
        with pytest.raises(TypeError, match=r"toarray\(\)"):
            call()
    with pytest.raises(TypeError, match="cannot order x of dtype complex"):
        fastops.median(x * 1j)
    x.has_canonical_format, x.indptr[1] = True, 9
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        fastops.median(x, 1)
