"""Order statistics by a full sort and exact rational arithmetic. It shares no code with fastops."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

PICKING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")
PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
METHODS = (*PICKING, *PLOTTING_POSITIONS, "linear", "midpoint", "averaged_inverted_cdf")
NAT = np.iinfo(np.int64).min


def place(method, n, q):
    """Where a quantile lies among n sorted values, after Hyndman and Fan, in float64."""
    if method in PLOTTING_POSITIONS:
        alpha, beta = PLOTTING_POSITIONS[method]
        at = n * q + (alpha + q * (1 - alpha - beta)) - 1
    elif method == "inverted_cdf":
        at = math.ceil(n * q - 1)
    elif method == "averaged_inverted_cdf":
        at = n * q - 0.5 if (n * q - 1).is_integer() else math.ceil(n * q - 1)
    elif method == "closest_observation":
        at = round(n * q) - 1
    else:
        at = (n - 1) * q
        at = {
            "linear": at,
            "lower": math.floor(at),
            "higher": math.ceil(at),
            "nearest": round(at),
            "midpoint": (math.floor(at) + math.ceil(at)) / 2,
        }[method]
    return Fraction(min(max(at, 0), n - 1))


def is_float(dtype):
    return dtype.kind == "f" or dtype.name == "bfloat16"


def ulp(value, dtype):
    info = ml_dtypes.finfo(dtype)
    exponent = math.frexp(value)[1] - 1 if value else info.minexp
    return Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))


def round_to(value, dtype):
    """The nearest float of a dtype, ties to even, as a Python float."""
    if not isinstance(value, Fraction):
        return value
    magnitude = abs(value)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    info = ml_dtypes.finfo(dtype)
    unit = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    rounded = round(value / unit) * unit
    if abs(rounded) > Fraction(float(info.max)):
        return math.inf if value > 0 else -math.inf
    return float(rounded)


def exact(value):
    return value if isinstance(value, float) and math.isinf(value) else Fraction(value)


def between(a, b, weight):
    if a == b or weight == 0:
        return exact(a)
    infinite = [value for value in (a, b) if isinstance(value, float) and math.isinf(value)]
    return sum(infinite) if infinite else Fraction(a) + (Fraction(b) - Fraction(a)) * weight


def lanes_of(array, axis):
    axes = range(array.ndim) if axis is None else np.atleast_1d(np.array(axis, int))
    axes = sorted(int(a) % array.ndim for a in axes) if array.ndim else []
    moved = np.moveaxis(array, axes, range(array.ndim - len(axes), array.ndim))
    shape = moved.shape[: array.ndim - len(axes)]
    return moved.reshape(math.prod(shape), math.prod(array.shape[a] for a in axes)), shape


class Lanes:
    """An input as rows of plain numbers, with the entries that are absent or NaN."""

    def __init__(self, x, axis, nodata):
        data = np.asarray(x)
        self.dtype = data.dtype if data.dtype.isnative else data.dtype.newbyteorder("=")
        data = data.astype(self.dtype)
        absent = np.ma.getmaskarray(x)
        with np.errstate(all="ignore"):
            nan = data != data
            if nodata is not None:
                marker = np.array(nodata).astype(self.dtype)
                absent = absent | (nan if marker != marker else data == marker)
            if is_float(self.dtype):
                data = data.astype(np.float64)
            elif self.dtype.kind in "mMb":
                data = data.astype(np.int64)
        self.values, self.shape = lanes_of(data, axis)
        self.absent = lanes_of(np.asarray(absent), axis)[0]
        self.nan = lanes_of(np.asarray(nan), axis)[0] & ~self.absent

    def __iter__(self):
        for values, absent, nan in zip(self.values, self.absent, self.nan, strict=True):
            yield values, ~absent & ~nan, nan


def plain_results(result):
    data = np.asarray(result)
    if is_float(data.dtype):
        bits = f"u{data.dtype.itemsize}"
        canonical = np.array(np.nan, data.dtype).view(bits)
        assert (data.view(bits)[data != data] == canonical).all(), "a NaN is not canonical"
        assert not data.view(bits)[data == 0].any(), "a zero is negative"
        return data.astype(np.float64)
    return data.astype(np.int64) if data.dtype.kind in "mMb" else data


def assert_missing(got, dtype):
    assert got == NAT if dtype.kind in "mM" else math.isnan(got)


def check_quantiles(
    result, x, q=0.5, axis=None, method="linear", skips_nan=True, nodata=None, indices=None
):
    lanes = Lanes(x, axis, nodata)
    q = np.asarray(q, np.float64)
    keeps_dtype = lanes.dtype.kind not in "biu" or method in PICKING
    dtype = lanes.dtype if keeps_dtype else np.dtype(np.float64)
    result = np.ma.asanyarray(result) if np.ma.isMaskedArray(x) else result
    assert result is np.ma.masked or result.dtype == dtype
    assert result.shape == q.shape + lanes.shape
    columns = (q.size, len(lanes.values))
    masks = np.ma.getmaskarray(result).reshape(columns).T
    results = plain_results(result).reshape(columns).T
    if indices is not None:
        assert (indices.dtype, indices.shape) == (np.int64, lanes.shape)
    for lane, (values, present, nan) in enumerate(lanes):
        got = results[lane].tolist()
        poisoned = nan.any() and not skips_nan
        empty = not poisoned and not present.any()
        assert (masks[lane] == (empty and np.ma.isMaskedArray(x))).all()
        if poisoned or empty:
            first = nan.argmax() if poisoned else 0
            for value in got if not masks[lane].any() else ():
                if dtype.kind in "biu":
                    assert value == nodata
                else:
                    assert_missing(value, dtype)
        else:
            ordered = np.sort(values[present])
            for value, fraction in zip(got, q.ravel().tolist(), strict=True):
                check_value(value, ordered, place(method, len(ordered), fraction), dtype)
            first = (present & (values == got[0])).argmax() if indices is not None else None
        assert indices is None or indices.ravel()[lane] == first


def check_value(got, ordered, at, dtype):
    a, b = ordered[math.floor(at)].item(), ordered[math.ceil(at)].item()
    want = between(a, b, at % 1)
    if not is_float(dtype):
        assert got == round(want), (a, b, at)
    elif want != want:
        assert math.isnan(got), (a, b, at)
    elif not isinstance(want, Fraction) or a == b or at % 1 == 0.5:
        assert got == round_to(want, dtype), (a, b, at)
    else:
        assert float(a) <= got <= float(b), (a, b, at)
        assert abs(Fraction(got) - want) <= 2 * ulp(max(abs(a), abs(b)), dtype), (a, b, at)


def middle(ordered):
    return between(ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2], Fraction(1, 2))


def exact_mad(values, dtype):
    """Floats round the centre and each deviation, with no limit on the exponent."""
    distinct, counts = np.unique(values, return_counts=True)
    ordered = np.repeat(distinct, counts)
    centre = middle(ordered[(len(values) - 1) // 2 : len(values) // 2 + 1].tolist())
    if is_float(dtype):
        centre = round_to(centre, dtype)
        if centre != centre:
            return math.nan

    def deviation(value):
        if value == centre:
            return Fraction(0)
        if math.isinf(value) or math.isinf(centre):
            return math.inf
        gap = abs(Fraction(value) - Fraction(centre))
        if not is_float(dtype):
            return gap
        return 4 * Fraction(round_to(gap / 4, dtype)) if gap > 1 else Fraction(round_to(gap, dtype))

    def smallest(rank):
        """The rank + 1 nearest values are neighbours in sorted order: find the tightest run."""
        low, high = 0, len(ordered) - rank - 1
        while low < high:
            start = (low + high) // 2
            left, right = ordered[start].item(), ordered[start + rank + 1].item()
            if left < centre and (right <= centre or deviation(left) > deviation(right)):
                low = start + 1
            else:
                high = start
        return max(deviation(ordered[low].item()), deviation(ordered[low + rank].item()))

    return middle([smallest((len(values) - 1) // 2), smallest(len(values) // 2)])


def check_mad(result, x, axis=None, scale=1.0, nodata=None):
    lanes = Lanes(x, axis, nodata)
    dtype = np.dtype(np.float64) if lanes.dtype.kind in "biu" else lanes.dtype
    dtype = np.dtype(dtype.str.replace("M", "m")) if dtype.kind == "M" else dtype
    assert result is np.ma.masked or result.dtype == dtype
    assert result.shape == lanes.shape
    results, masks = plain_results(result).ravel().tolist(), np.ma.getmaskarray(result).ravel()
    for got, masked, (values, present, _) in zip(results, masks, lanes, strict=True):
        assert masked == (np.ma.isMaskedArray(x) and not present.any())
        if masked:
            continue
        want = exact_mad(values[present], lanes.dtype) if present.any() else math.nan
        if want != want:
            assert_missing(got, dtype)
            continue
        want /= Fraction(scale)
        if not is_float(dtype):
            assert got == round(want)
        elif scale == 1 or math.isinf(got):
            assert got == round_to(want, dtype)
        else:
            assert abs(Fraction(got) - want) <= 2 * ulp(got, dtype)
