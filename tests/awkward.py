"""One seeded generator of awkward arrays, for the tests of every op."""

import math

import ml_dtypes
import numpy as np

FLOATS = [np.dtype(kind) for kind in ("f2", "f4", "f8", ml_dtypes.bfloat16)]
INTEGERS = [np.dtype(kind) for kind in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")]
TIMES = [np.dtype("M8[ns]"), np.dtype("m8[D]")]
ORDERED = FLOATS + INTEGERS + TIMES

PATTERNS = (
    "random", "bits", "extremes", "sorted", "reversed", "rotated", "constant", "two-valued",
    "mostly-zero", "periodic",
)  # fmt: skip
LAYOUTS = (
    "c", "fortran", "permuted", "sliced", "reversed", "padded", "broadcast", "unaligned", "swapped",
)  # fmt: skip


def pick(rng, options):
    return options[rng.integers(len(options))]


def extremes(dtype):
    if dtype in FLOATS:
        info = ml_dtypes.finfo(dtype)
        tiny, most = float(info.smallest_subnormal), float(info.max)
        positive = [0.0, tiny, 2 * tiny, 3 * tiny, float(info.tiny), 1.0, 0.9 * most, most, np.inf]
        return np.array(positive + [-value for value in positive]).astype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    info = np.iinfo(np.int64 if dtype in TIMES else dtype)
    ends = [info.min + step for step in range(3)] + [info.max - step for step in range(4)]
    return np.array([*ends, 0, 1, info.max // 2, info.max // 2 + 1], info.dtype).view(dtype)


def values(rng, size, dtype, pattern):
    if pattern == "extremes":
        return rng.choice(extremes(dtype), size)
    if dtype.kind == "b":
        drawn = rng.random(size) < 0.5
    elif dtype in FLOATS and pattern != "bits":
        drawn = (rng.standard_normal(size) + pick(rng, [0, 0, 100])).astype(dtype)
    else:
        drawn = np.frombuffer(rng.bytes(size * dtype.itemsize), dtype).copy()
    if pattern in ("sorted", "reversed", "rotated"):
        drawn = np.sort(drawn)
        return {"sorted": drawn, "reversed": drawn[::-1], "rotated": np.roll(drawn, 1)}[pattern]
    if pattern in ("constant", "periodic"):
        return np.resize(drawn[: 1 if pattern == "constant" else pick(rng, [3, 16, 100])], size)
    if pattern == "two-valued" and size:
        return rng.choice(drawn[:2], size)
    if pattern == "mostly-zero":
        drawn[rng.random(size) < 0.7] = np.zeros((), dtype)
    return drawn


def gaps(rng, shape):
    """Which entries to blank: none to all, scattered or in one block."""
    size, share = math.prod(shape), pick(rng, [0, 0.001, 0.1, 0.1, 0.5, 0.99, 1])
    if rng.random() < 0.7:
        return rng.random(shape) < share
    return np.roll(np.arange(size) < share * size, rng.integers(size + 1)).reshape(shape)


def lay_out(rng, array, layout):
    """The same values in other memory. Only "broadcast" changes some."""
    if layout == "swapped":
        return array if array.dtype.kind == "V" else array.astype(array.dtype.newbyteorder())
    if layout == "c" or not array.ndim:
        return array
    if layout == "broadcast":
        axis = rng.integers(array.ndim)
        return np.broadcast_to(array[(slice(None),) * axis + (slice(1),)], array.shape)
    if layout == "unaligned":
        result = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    elif layout in ("fortran", "permuted"):
        order = rng.permutation(array.ndim) if layout == "permuted" else range(array.ndim)[::-1]
        result = np.empty_like(array.transpose(order), order="C").transpose(np.argsort(order))
    else:
        choices = {"sliced": [1, 2, -2], "reversed": [-1, -1, 1], "padded": [1]}[layout]
        steps = [pick(rng, choices) for _ in array.shape]
        room = [abs(step) * size + 3 for step, size in zip(steps, array.shape, strict=True)]
        result = np.ones(room, array.dtype)[tuple(slice(None, None, step) for step in steps)]
        result = result[tuple(slice(size) for size in array.shape)]
    result[...] = array
    return result


def array(rng, shape, dtype=None, pattern=None, layout=None, blank=None):
    """A read-only array. Some entries are NaN or NaT if the dtype has them, and some `blank`."""
    dtype = np.dtype(pick(rng, ORDERED) if dtype is None else dtype)
    data = np.array(values(rng, math.prod(shape), dtype, pattern or pick(rng, PATTERNS)))
    data = data.reshape(shape)
    if dtype not in INTEGERS and rng.random() < 0.8:
        data[gaps(rng, shape)] = "NaT" if dtype in TIMES else pick(rng, [np.nan, -np.nan])
    if blank is not None:
        data[gaps(rng, shape)] = blank
    data = lay_out(rng, data, layout or pick(rng, ("c", "c", "c", *LAYOUTS)))
    data.flags.writeable = False
    return data


def with_missing(rng, shape, dtype=None, **options):
    """An array, perhaps masked, and its `nodata` or None."""
    dtype = np.dtype(pick(rng, ORDERED) if dtype is None else dtype)
    nodata = None
    if rng.random() < 0.25:
        nodata = values(rng, 1, dtype, pick(rng, ["extremes", "bits"]))[0]
    data = array(rng, shape, dtype, blank=nodata, **options)
    if rng.random() < 0.25:
        mask = lay_out(rng, np.asarray(gaps(rng, shape)), pick(rng, ("c", "c", "c", *LAYOUTS)))
        data = np.ma.MaskedArray(data, mask)
    return data, nodata


def shape(rng, most_dims=4, sizes=(1, 2, 3, 4, 5, 7, 17, 33), most_items=3000):
    while True:
        drawn = tuple(int(pick(rng, sizes)) for _ in range(rng.integers(most_dims + 1)))
        if math.prod(drawn) <= most_items:
            return drawn


def axis(rng, ndim):
    form = rng.integers(4)
    if form == 0 or not ndim:
        return None
    if form < 3:
        return int(rng.integers(-ndim, ndim))
    chosen = rng.permutation(ndim)[: rng.integers(ndim + 1)]
    return tuple(int(entry - ndim * rng.integers(2)) for entry in chosen)


def quantiles(rng, count=None):
    if count is None and rng.random() < 0.3:
        return float(pick(rng, [0, 0.25, 0.5, 1, rng.random()]))
    count = pick(rng, [1, 2, 3, 3, 5, 10, 11, 25]) if count is None else count
    common = rng.choice([0, 1e-300, 0.001, 0.1, 0.25, 0.5, 0.5001, 0.75, 0.9, 1 - 2**-53, 1], count)
    return np.where(rng.random(count) < 0.5, common, rng.random(count))


def type_of(result):
    """On Windows NumPy has two equal types each for int32, uint32 and float64, and gives either."""
    is_number = isinstance(result, np.integer | np.floating)
    return np.dtype(result.dtype.str).type if is_number else type(result)
