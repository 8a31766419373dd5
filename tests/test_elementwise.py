"""The elementwise ops against NumPy's ufuncs and Python's integers."""

import itertools
import warnings

import awkward
import numpy as np
import pytest

import fastops
from fastops._cpu import backend

UFUNCS = {
    "log": np.log,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "logical_not": np.logical_not,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_not": np.invert,
    "bitwise_left_shift": np.left_shift,
    "bitwise_right_shift": np.right_shift,
}
NUMBERS = [*awkward.INTEGERS, *awkward.FLOATS[:3], np.dtype("c8"), np.dtype("c16")]
SCALARS = [True, 0, 3, -1, 300, 2**63, 2**70, 0.0, 1.5, np.nan, 1j, np.int8(2), np.float32(1)]


def operand(rng, shape, dtype):
    pattern = awkward.pick(rng, ["extremes", "bits", "mostly-zero", "two-valued"])
    if dtype.kind != "c":
        return awkward.array(rng, shape, dtype, pattern)
    parts = awkward.array(rng, (*shape, 2), f"f{dtype.itemsize // 2}", pattern, "c")
    return awkward.lay_out(rng, parts.view(dtype)[..., 0], awkward.pick(rng, awkward.LAYOUTS))


def assert_like_numpy(name, *inputs):
    with np.errstate(all="ignore"):
        try:
            want = UFUNCS[name](*inputs)
        except (TypeError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else OverflowError
            with pytest.raises(kind, match=name):
                getattr(fastops, name)(*inputs)
            return
        got = getattr(fastops, name)(*inputs)
    assert awkward.type_of(got) is awkward.type_of(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if name == "log":  # NumPy's last digit depends on the layout
        np.testing.assert_allclose(got, want, rtol=4 * np.finfo(want.dtype).eps)
    else:
        np.testing.assert_array_equal(got, want)


@pytest.mark.kernel
@pytest.mark.parametrize("name", UFUNCS)
def test_every_dtype_in_one_tile_and_in_several(rng, threads, name):
    for dtype in NUMBERS:
        for size in (37, 8229):
            assert_like_numpy(
                name, *(operand(rng, (size,), dtype) for _ in range(UFUNCS[name].nin))
            )


@pytest.mark.kernel
@pytest.mark.filterwarnings("ignore:The .generic. unit:DeprecationWarning")
def test_broadcasting_promotion_and_scalars(rng, threads):
    for _ in range(250):
        name = awkward.pick(rng, list(UFUNCS))
        shape = awkward.shape(rng, 3, (0, 1, 3, 100, 101), 40_000)
        dtypes = [*NUMBERS, *awkward.TIMES, awkward.FLOATS[3]]
        dtype = awkward.pick(rng, dtypes)
        inputs = [operand(rng, shape, dtype)]
        if UFUNCS[name].nin == 2:
            other = [1 if rng.random() < 0.3 else size for size in shape][rng.integers(2) :]
            other = operand(
                rng, tuple(other), awkward.pick(rng, [dtype, awkward.pick(rng, dtypes)])
            )
            inputs.insert(rng.integers(2), awkward.pick(rng, [other, awkward.pick(rng, SCALARS)]))
        if name != "log" or dtype in NUMBERS:
            assert_like_numpy(name, *inputs)


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("dtype", awkward.INTEGERS[1:], ids=str)
def test_shifts_by_any_count(dtype, size):
    bits = 8 * dtype.itemsize
    counts = np.array([0, 1, bits - 1, bits, bits + 1, 127, -1]).astype(dtype)
    x = np.repeat(awkward.extremes(dtype), size)[:, None]

    def expect(shift):
        rows = [[shift(int(a), int(n)) % 2**bits for n in counts] for a in x[::size, 0]]
        return np.repeat(np.array(rows, f"u{dtype.itemsize}").view(dtype), size, axis=0)

    left = expect(lambda a, n: a << n if 0 <= n < bits else 0)
    for is_arithmetic in (True, False):
        np.testing.assert_array_equal(fastops.bitwise_left_shift(x, counts, is_arithmetic), left)
    np.testing.assert_array_equal(
        fastops.bitwise_right_shift(x, counts), expect(lambda a, n: a >> (n if n >= 0 else bits))
    )
    np.testing.assert_array_equal(
        fastops.bitwise_right_shift(x, counts, False),
        expect(lambda a, n: a % 2**bits >> n if n >= 0 else 0),
        strict=True,
    )


def test_logical_shift_has_the_promoted_width():
    assert fastops.bitwise_right_shift(np.int8(-8), 1, is_arithmetic=False) == np.int8(124)
    assert fastops.bitwise_right_shift(np.int8(-8), np.int16(1), False) == np.int16(32764)
    assert fastops.bitwise_right_shift(-8, 1, False) == 2**63 - 4


@pytest.mark.parametrize(
    ("x", "y", "shape"),
    [((1,), (0,), (0,)), ((2, 1), (0,), (2, 0)), ((0, 1, 3), (5, 1), (0, 5, 3)), ((), (0,), (0,))],
)
def test_empty_results_need_no_back_end(monkeypatch, x, y, shape):
    monkeypatch.setattr(backend.CpuBackend, "map_items", None)
    for name, ufunc in UFUNCS.items():
        inputs = (
            [np.ones(x, np.int8), np.ones(y, np.uint8)] if ufunc.nin == 2 else [np.ones(shape, int)]
        )
        result = getattr(fastops, name)(*inputs)
        assert result.shape == shape
        assert result.dtype == ufunc(*inputs).dtype


@pytest.mark.parametrize("size", [0, 3])
def test_refusals_name_the_cause(size):
    with pytest.raises(ValueError, match=rf"x of shape \(2,\) with y of shape \({size},\)"):
        fastops.equal(np.ones(2), np.ones(size))
    with pytest.raises(TypeError, match=r"bitwise_and.*x of dtype float32.*integers and bool"):
        fastops.bitwise_and(np.ones(size, np.float32), 1)
    for y in (None, [10**23]):
        with pytest.raises(TypeError, match="y has dtype object"):
            fastops.logical_or(np.ones(size), y)
    with pytest.raises(OverflowError, match="y=300"):
        fastops.bitwise_or(np.ones(size, np.uint8), 300)
    with pytest.raises(TypeError, match="is_arithmetic='no'"):
        fastops.bitwise_right_shift(np.ones(size, int), 1, "no")


@pytest.mark.parametrize("size", [0, 5, 50_000])
def test_out_is_checked_written_and_returned(size):
    x = np.arange(size) % 3
    out = np.full(2 * size, 9, ">i8")[::2]
    assert fastops.bitwise_xor(x, 1, out) is out
    np.testing.assert_array_equal(out, x ^ 1)
    frozen = np.broadcast_to(np.int64(9), x.shape)
    for wrong, error, message in [
        (np.full((1, size), 9), ValueError, "out has shape"),
        (np.full(size, 9, np.int32), TypeError, "out has dtype int32"),
        (frozen, ValueError, "read-only"),
        ([9] * size, TypeError, "out must be"),
        (np.ma.array(np.full(size, 9)), TypeError, "out must be"),
    ]:
        with pytest.raises(error, match=message):
            fastops.bitwise_xor(x, 1, out=wrong)
        assert np.all(np.asarray(wrong) == 9)


@pytest.mark.kernel
@pytest.mark.parametrize("part", [np.s_[1:], np.s_[:-1], np.s_[:0:-1]])
def test_out_may_overlap_an_input(rng, threads, part):
    data = rng.integers(0, 1000, 50_001)
    want = ~data[:-1]
    np.testing.assert_array_equal(fastops.bitwise_not(data[:-1], out=data[part]), want)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["i1", "i4", "f4", "f8"])
def test_errstate_applies_once_whichever_thread_meets_the_error(threads, dtype):
    x = np.ones(100_000, dtype)
    fastops.log(x)
    x[[40_000, -1]] = 0
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="divide by zero"):
        fastops.log(x)
    x[60_000] = -1
    with warnings.catch_warnings(record=True, action="always") as seen:
        fastops.log(x)
    assert [str(warning.message) for warning in seen] == [
        "divide by zero encountered in log",
        "invalid value encountered in log",
    ]


def test_masks_combine():
    x = np.ma.array([[1.0, 0.0, 3.0]], mask=[[0, 1, 0]])
    assert fastops.log(x).tolist() == [[0.0, None, np.log(3)]]
    y = np.ma.array([[1], [3]], mask=[[0], [1]])
    assert fastops.equal(x, y).tolist() == [[True, None, False], [None] * 3]
    assert fastops.not_equal(3, x).tolist() == [[True, None, False]]


def test_text_and_lists():
    assert fastops.equal(np.array(["a", "b"] * 8192), "a")[:2].tolist() == [True, False]
    assert fastops.equal(x=[1, 2], y=[[1], [2]]).tolist() == [[True, False], [False, True]]
    assert fastops.logical_not(0) is np.True_


@pytest.mark.kernel
def test_tiles_of_every_layout(rng, threads):
    """Rows on both sides of being joined or cut, and operands whose axes differ in order."""
    for _ in range(150):
        name = awkward.pick(rng, ["equal", "logical_xor", "bitwise_xor", "bitwise_right_shift"])
        dtype = awkward.pick(rng, awkward.INTEGERS[1:] if "bit" in name else NUMBERS)
        shape = awkward.shape(rng, 4, (1, 2, 5, 13, 129, 257, 1025, 17_000), 150_000)
        inputs = []
        for _ in range(2):
            order = rng.permutation(len(shape))
            sizes = tuple(1 if rng.random() < 0.2 else shape[axis] for axis in order)
            stored = rng.integers(0, 9, sizes).astype(awkward.pick(rng, [dtype, dtype, "i2"]))
            stored = awkward.lay_out(rng, stored, awkward.pick(rng, awkward.LAYOUTS))
            inputs.append(stored.transpose(np.argsort(order)))
        assert_like_numpy(name, *inputs)


@pytest.mark.kernel
@pytest.mark.parametrize("name", ["equal", "logical_xor", "bitwise_or"])
def test_every_pair_of_dtypes(rng, target, name):
    for first, second in itertools.product(NUMBERS, repeat=2):
        x, y = operand(rng, (3, 70), first), operand(rng, (70,), second)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            assert_like_numpy(name, x, y)
            assert_like_numpy(name, x.astype(second), np.ascontiguousarray(x, first))
    stray = np.array([0, 1, 2, 255] * 20, np.uint8).view(bool)
    for dtype in ("i1", "i4", "f8"):
        assert_like_numpy("equal", stray, np.ones(80, dtype))


def test_results_follow_the_memory_order_of_the_input():
    x = np.ones((4, 5, 6), np.int8).transpose(1, 2, 0)
    assert fastops.bitwise_and(1, x).strides == fastops.equal(x[0], x).strides == x.strides
    assert fastops.equal(x[:, :1, :1], x[:1]).flags.c_contiguous
    column = np.broadcast_to(np.arange(3)[:, None], (3, 4))
    assert fastops.bitwise_not(column).flags.c_contiguous
    assert fastops.equal(column, np.ones((4, 3)).T).flags.f_contiguous


def test_any_byte_is_a_true_bool_when_broadcast():
    two, ones = np.array([2], np.uint8).view(bool), np.ones(400, bool)
    for other in (ones, ones[::2], ones[:3], ones[:1]):
        assert fastops.equal(two, other).all()
        assert fastops.bitwise_and(two, other).view(np.uint8).tolist() == [1] * other.size
        assert not fastops.logical_xor(other, two).any()


@pytest.mark.kernel
@pytest.mark.parametrize("name", ["logical_and", "logical_or", "bitwise_and", "bitwise_or"])
def test_constant_bools_across_many_tiles(rng, target, name):
    x = rng.random((7, 20_001)) < 0.5
    for constant in (np.array(False), np.array(True), x[:, :1]):
        assert_like_numpy(name, x, constant)
        assert_like_numpy(name, constant, x)
        out = x.copy()
        getattr(fastops, name)(out, constant, out=out)
        np.testing.assert_array_equal(out, getattr(np, name)(x, constant))


def test_a_scalar_that_overflows_warns_once():
    for shape in [(), (3,)]:
        fastops.equal(np.ones(shape, "f4"), 1.0)
        with pytest.warns(RuntimeWarning, match="overflow") as seen:
            fastops.equal(np.ones(shape, "f4"), 1e300)
        assert len(seen) == 1


@pytest.mark.parametrize("function", [fastops.log, fastops.median, fastops.bitwise_not])
def test_dtype_metadata_does_not_reach_later_results(target, function):
    code = "i4" if function is fastops.bitwise_not else "f4"
    for size in (0, 17):
        function(np.ones((size, 11), np.dtype(code, metadata={"unit": "m"})))
        assert function(np.ones((size, 11), code)).dtype.metadata is None


def test_a_result_too_large_to_exist():
    row = np.broadcast_to(np.int64(1), (2**31,))
    for rows in (2**31, 2**33):
        with pytest.raises((ValueError, MemoryError)):
            fastops.bitwise_and(np.broadcast_to(np.int64(1), (rows, 1)), row)


@pytest.mark.kernel
def test_shifts_of_every_width(rng, target):
    for dtype in awkward.INTEGERS[1:]:
        x = awkward.array(rng, (300,), dtype, "bits", "c")
        near = np.arange(-3, 297).astype(dtype)
        for counts in (x, near, near[:70, None]):
            for name in ("bitwise_left_shift", "bitwise_right_shift"):
                assert_like_numpy(name, x, counts)
                assert_like_numpy(name, counts, x)


@pytest.mark.kernel
@pytest.mark.parametrize("layout", awkward.LAYOUTS)
def test_out_of_every_layout(rng, threads, layout):
    for _ in range(25):
        dtype = awkward.pick(rng, awkward.INTEGERS[1:])
        shape = awkward.shape(rng, 3, (1, 2, 5, 70, 300), 30_000)
        x, y = (operand(rng, part, dtype) for part in (shape, shape[1:]))
        out = awkward.lay_out(rng, np.zeros(shape, dtype), layout)
        if out.flags.writeable and 0 not in out.strides:
            assert fastops.bitwise_xor(x, y, out=out) is out
            np.testing.assert_array_equal(out, x ^ y)
            fastops.bitwise_right_shift(out, 1, False, out=out)
            np.testing.assert_array_equal(out, fastops.bitwise_right_shift(x ^ y, 1, False))
