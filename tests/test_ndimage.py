"""The filters against SciPy, and against brute force where SciPy is wrong."""

import inspect

import awkward
import numpy as np
import pytest
from awkward import pick
from numpy.testing import assert_array_equal

from fastops import ndimage

MODES = ("reflect", "constant", "nearest", "mirror", "wrap", "grid-wrap", "grid-mirror")


@pytest.mark.parametrize("name", ndimage.__all__)
def test_the_signatures_are_scipys(name):
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters.values()
        for module in (ndimage, pytest.importorskip("scipy.ndimage"))
    )
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, p.default) for p in theirs
    ]


@pytest.mark.kernel
def test_agrees_with_scipy(rng, target):
    scipy = pytest.importorskip("scipy.ndimage")
    for _ in range(150):
        shape = awkward.shape(rng, 3, (12, 13, 40, 150), 7000) or (100,)
        x = rng.integers(0, 200, shape).astype(pick(rng, ["u1", "i2", "u2", "i4", "f4", "f8", "?"]))
        axes = tuple(rng.permutation(len(shape))[: rng.integers(len(shape)) + 1].tolist())
        box = tuple(pick(rng, [1, 2, 3, 4, 5, 11]) for _ in axes)
        options = {"mode": pick(rng, MODES), "cval": 1 if x.dtype == bool else 7.5, "axes": axes}
        options["origin"] = [int(rng.integers(-(min(box) // 2), (min(box) + 1) // 2)) for _ in box]
        if rng.random() < 0.4 and len(axes) > 1:  # in one dimension SciPy ignores the holes
            options["footprint"] = (rng.random(box) < 0.6).astype(int)
            options["footprint"].flat[0] = 1
        else:
            options["size"] = box
        name = pick(rng, ndimage.__all__)
        percentile = [pick(rng, [0, 100, -10, 29, 100 / 3, 100 * rng.random()])] * (name[0] == "p")
        if x.ndim == 1:  # SciPy's 1-D code takes the origin only as a number
            options["origin"] = options["origin"][0]
        ours, theirs = (getattr(own, name)(x, *percentile, **options) for own in (ndimage, scipy))
        assert_array_equal(ours, theirs, strict=True, err_msg=str(options))


def test_every_percentile_has_scipys_rank():
    x = np.arange(100)
    for percentile in (*range(100), 33.33333333333333, 100 / 3):
        for size in (3, 99, 100):
            got = ndimage.percentile_filter(x[:size], percentile, size, mode="wrap")
            assert (got == int(size * percentile / 100)).all()


def test_what_scipy_gets_wrong():
    assert ndimage.median_filter([7.0], 3, mode="mirror").tolist() == [7]
    assert (ndimage.median_filter(np.full((3, 3), 2**53 + 1), 3) == 2**53 + 1).all()
    x = [1, np.nan, 3, 4, np.nan, np.nan, np.nan]
    assert_array_equal(ndimage.median_filter(x, 3), [1, 3, 4, 4, 4, np.nan, np.nan])


def test_output_and_odd_shapes():
    x = np.array([1.5, 9, 2.5, 3])
    assert_array_equal(
        ndimage.median_filter(x, 3, output=np.int16), np.int16([1, 2, 3, 3]), strict=True
    )
    assert ndimage.median_filter(x, 3, output=x) is x
    assert x.tolist() == [1.5, 2.5, 3, 3]
    assert ndimage.median_filter(np.array(2), 3) == 2
    assert ndimage.median_filter(x, 3, axes=()).tolist() == x.tolist()
    assert ndimage.median_filter(np.empty((0, 2), "u2"), 3).shape == (0, 2)
    with pytest.warns(UserWarning, match="ignoring size") as caught:
        ndimage.median_filter(x, 3, [1, 1])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"size": None}, RuntimeError, "no footprint"),
        ({"size": 0}, RuntimeError, "empty"),
        ({"size": 2.5}, TypeError, "size=2.5"),
        ({"size": (3, 3)}, RuntimeError, "each of the 1 axes"),
        ({"size": None, "footprint": [0, 0]}, RuntimeError, "empty"),
        ({"size": None, "footprint": [[1]]}, RuntimeError, "2 dimensions"),
        ({"origin": 2}, ValueError, "invalid origin"),
        ({"mode": "edge"}, RuntimeError, "boundary mode"),
        ({"mode": "constant", "cval": -1}, ValueError, "cval=-1 .* from 0 to 255"),
        ({"percentile": 101}, RuntimeError, "invalid percentile"),
        ({"output": np.empty(2)}, RuntimeError, "output has shape"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        ndimage.percentile_filter(np.zeros(4, "u1"), **{"percentile": 50, "size": 3} | options)


def test_containers():
    frame = pytest.importorskip("pandas").DataFrame({"n": [5, 9], "f": [5.0, 9]})
    result = ndimage.percentile_filter(frame, np.array(0), 3, mode="constant", cval=1.5, axes=0)
    assert result.to_dict("list") == {"n": [1, 1], "f": [1.5, 1.5]}
    with pytest.raises(TypeError, match="is for NumPy input"):
        ndimage.median_filter(frame, 3, output="u1")
