"""Calls of every kind of op, on inputs that are the same bits on every platform."""

import hashlib
from functools import partial

import numpy as np
import oracle

import fastops
from fastops import ndimage, static

DTYPES = ("f2", "f4", "f8", "i1", "i2", "i4", "u8")


def draw(seed, shape, dtype):
    """From the raw stream, which NumPy promises to keep, by steps that round only once."""
    bits = np.random.PCG64(seed).random_raw(shape)
    if dtype[0] != "f":
        return bits.astype(dtype)
    x = (((bits >> 20).astype("i8") - 2**43) / 2.0**38).astype(dtype)
    for remainder, value in [(0, np.nan), (1, -np.nan), (2, np.inf), (3, -np.inf), (4, -0.0)]:
        x[bits % 97 == remainder] = value
    return x


def gradient(x):
    tensor = fastops.to_tensor(x, stop_gradient=False)
    fastops.nanmad(fastops.nanquantile(tensor, [0.25, 0.5], 0)).backward()
    return tensor.grad.numpy()


def static_program(x):
    program = static.Program()
    with static.program_guard(program):
        result = fastops.nanmedian(static.data("x", [None, None], x.dtype), 0)
    return tuple(static.Executor().run(program, feed={"x": x}, fetch_list=[result]))


def calls_for(dtype):
    """Lists of calls with no arguments, by kind. Views are shared, as threads may share them."""
    x, q = draw(1, (240, 300), dtype), [0.1, 0.5, 0.77]
    series, short = x.ravel(), x.reshape(-1, 2 * 3)
    lanes = [(short, 1), (x.reshape(-1, 2), 1), (x, 0), (x, 1), (x[:, ::-2], 1), (x, None)]
    mask, labels = draw(2, x.shape, "u1") > 60, draw(3, x.size, "u1")
    weights = draw(4, x.shape, "u2") / 7
    views = [fastops.grouped(series, by) for by in (labels, labels / 3)]
    windows = [fastops.rolling(series[:9000], length) for length in (5, 101)]
    windows.append(fastops.rolling(series[:9000], 700, times=labels[:9000].cumsum(dtype="i8")))
    statistics = [
        fastops.median,
        fastops.nanmedian,
        partial(fastops.nanquantile, q=q),
        partial(fastops.nanmad, scale="normal"),
    ]
    calls = {
        "axes": [partial(op, a, axis=axis) for op in statistics for a, axis in lanes]
        + [partial(fastops.nanmedian, x, 1, mode="min"), partial(fastops.nanmedian, x, where=mask)]
        + [partial(fastops.nanmedian, x.astype(x.dtype.newbyteorder()), 0, nodata=3)],
        "methods": [partial(fastops.nanquantile, x[:50], q, 1, method=m) for m in oracle.METHODS],
        "groups": [partial(op, view) for op in statistics for view in views],
        "windows": [partial(op, view) for op in statistics for view in windows]
        + [partial(fastops.hampel, series[:9000], 9)]
        + [partial(ndimage.median_filter, x[:60], size) for size in (3, 15)],
        "weights": [partial(fastops.nanquantile, x, q, a, weights=weights, method="inverted_cdf")
                    for a in (0, None)],
        "clipping": [partial(fastops.sigma_clipped_stats, a, axis, sigma=1.3) for a, axis in lanes]
        + [partial(fastops.sigma_clip, x, 0, sigma=1.3, stdfunc="mad_std", return_bounds=True)],
        "elementwise": [partial(op, x, y) for op in (fastops.equal, fastops.logical_xor)
                        for y in (x[::-1], mask, 3)],
        "triangles": [partial(op, 300, 200, 3) for op in (fastops.tril_indices,
                                                          fastops.triu_indices)],
        "static": [partial(static_program, x)],
    }  # fmt: skip
    if dtype[0] == "f":
        calls["gradients"] = [partial(gradient, x)]
    else:
        calls["elementwise"].append(partial(fastops.bitwise_right_shift, x, x[::-1] % 8))
        calls["axes"].append(partial(fastops.nanquantile, (x >> 2).astype("m8[s]"), q, 0))
    return calls


def digest(results):
    """Of every bit, so the signs of zeros and of NaNs count."""
    total = hashlib.sha256()
    for result in results:
        for part in result if isinstance(result, tuple) else [result]:
            total.update(np.ma.getdata(part).tobytes() + np.ma.getmask(part).tobytes())
    return total.hexdigest()[:8]
