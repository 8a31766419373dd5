"""Windows on a GPU give the CPU's bits."""

import awkward
import numpy as np
import on_device
import pytest
from awkward import pick

import fastops
from fastops import rolling

pytestmark = pytest.mark.cuda

DTYPES = ("f4", "f4", "f8", "i2", "u8", "M8[ns]")  # each size costs a compilation


def assert_as_on_the_cpu(call, *arrays):
    try:
        wanted = call(*arrays)
    except ValueError:
        with pytest.raises(ValueError, match="no value"):
            call(*map(on_device.upload, arrays))
        return
    for got, own in zip(call(*map(on_device.upload, arrays)), wanted, strict=True):
        got = on_device.download(got)
        assert (got.shape, got.dtype, got.tobytes()) == (own.shape, own.dtype, own.tobytes())


def draw(rng):
    shape = awkward.shape(rng, 2, (1, 3, 8, 20), 100) or (15,)
    axes = tuple(rng.permutation(len(shape))[: pick(rng, [1, 2])].tolist())
    dtype = np.dtype(pick(rng, DTYPES))
    nodata = pick(rng, [None, None, awkward.values(rng, 1, dtype, "random")[0]])
    x = awkward.array(rng, shape, dtype, layout=pick(rng, ["c", "reversed"]), blank=nodata)
    box = tuple(pick(rng, [1, 2, 3] if axes[1:] else [1, 4, 5, 11]) for _ in axes)
    return x, nodata, box, axes, [awkward.gaps(rng, shape[-1:]) == 0] * (rng.random() < 0.3)


def test_windows_by_count_and_boxes(rng):
    for _ in range(40):
        x, nodata, box, axes, where = draw(rng)
        options = {"center": rng.random() < 0.5, "min_count": pick(rng, [1, int(np.prod(box))])}
        options["pad"] = pick(rng, [None, None, "edge", "symmetric", "reflect", "wrap", x.flat[0]])
        function, q = pick(rng, [fastops.nanquantile, fastops.quantile]), pick(rng, [0.5, [0, 0.7]])
        method = pick(rng, ["linear", "lower"])

        def call(x, where=None):
            view = rolling(x, box, axes, **options)  # noqa: B023
            return [function(view, q, method=method, nodata=nodata, where=where)]  # noqa: B023

        assert_as_on_the_cpu(call, x, *where)


def test_hampel_and_filters(rng):
    for _ in range(15):
        x, nodata, box, axes, where = draw(rng)

        def call(x, where=None, box=box, axes=axes, nodata=nodata):
            return [
                *fastops.hampel(x, box, axes, 0.9, nodata=nodata, where=where),
                fastops.nanmad(rolling(x, box, axes), nodata=nodata),
                fastops.ndimage.median_filter(x, box, axes=axes),
            ]

        assert_as_on_the_cpu(call, x, *where)


def test_every_library_gets_its_own_kind(library):
    x = library.put(np.float32([1, 2, 50, 4, 5]))
    values, outliers = fastops.hampel(x, 5)
    assert isinstance(values, library.kind)
    assert library.get(values).tolist() == [1, 2, 4, 4, 5]
    assert library.get(outliers).tolist() == [False, False, True, False, False]


def test_what_has_no_kernel(library):
    x = library.put(np.arange(4, dtype="f4"))
    with pytest.raises(NotImplementedError, match="footprints"):
        fastops.nanmedian(rolling(x, np.array([True, False, True])))
    with pytest.raises(NotImplementedError, match="spans of time"):
        fastops.nanmedian(rolling(x, 2, times=np.arange(4)))
