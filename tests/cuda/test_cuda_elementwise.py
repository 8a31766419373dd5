"""The elementwise ops and the triangles on a GPU, against NumPy."""

import awkward
import numpy as np
import on_device
import pytest
import test_elementwise
from test_elementwise import NUMBERS, SCALARS, UFUNCS, assert_like_numpy, operand

import fastops

pytestmark = pytest.mark.cuda

device = on_device.Functions()


@pytest.fixture(autouse=True)
def use_device(monkeypatch):
    monkeypatch.setattr(test_elementwise, "fastops", device)


@pytest.fixture
def specialise(fake, monkeypatch):
    from fastops._cuda import elementwise

    monkeypatch.setattr(elementwise, "SPECIALISE_FROM", 20)


@pytest.mark.parametrize("name", UFUNCS)
def test_every_dtype(rng, name):
    for dtype in NUMBERS:
        for _ in range(2):
            assert_like_numpy(name, *(operand(rng, (700,), dtype) for _ in range(UFUNCS[name].nin)))


@pytest.mark.filterwarnings("ignore:The 'generic' unit")  # NumPy's, for a duration and an integer
def test_broadcasting_promotion_and_scalars(rng):
    dtypes = [*NUMBERS, *awkward.TIMES, awkward.FLOATS[3]]
    for _ in range(600):
        name = awkward.pick(rng, list(UFUNCS))
        shape = awkward.shape(rng, 5, (0, 1, 2, 2, 3, 3, 3, 41), 2000)
        dtype = awkward.pick(rng, dtypes)
        inputs = [operand(rng, shape, dtype)]
        if UFUNCS[name].nin == 2:
            other = [1 if rng.random() < 0.3 else size for size in shape][rng.integers(2) :]
            other_dtype = awkward.pick(rng, [dtype, awkward.pick(rng, dtypes)])
            other = awkward.pick(
                rng, [operand(rng, tuple(other), other_dtype), awkward.pick(rng, SCALARS)]
            )
            inputs.insert(rng.integers(2), other)
        if name != "log" or dtype in NUMBERS:
            assert_like_numpy(name, *inputs)


def test_equality_of_every_pair_of_dtypes():
    samples = [awkward.extremes(dtype) for dtype in awkward.FLOATS + awkward.INTEGERS]
    for x in samples:
        for y in samples:
            assert_like_numpy("equal", x[:, None], y)


@pytest.mark.parametrize("dtype", awkward.INTEGERS[1:], ids=str)
def test_shifts_by_any_count(dtype):
    test_elementwise.test_shifts_by_any_count(dtype, 1)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_log_near_the_unit_circle(rng, dtype):
    x = (1 + (rng.standard_normal(200) + 1j * rng.standard_normal(200)) * 1e-6).astype(dtype)
    assert_like_numpy("log", x)


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("log", ["f2"]), ("log", ["f4"]), ("log", ["u1"]), ("log", ["c16"]),
        ("equal", ["f8", "f8"]), ("not_equal", ["i1", "f4"]), ("equal", ["c8", "c8"]),
        ("logical_and", ["?", "?"]), ("logical_not", ["i2"]), ("bitwise_xor", ["i4", "i4"]),
        ("bitwise_not", ["?"]), ("bitwise_left_shift", ["u1", "i2"]),
        ("bitwise_right_shift", ["i8", "i8"]),
    ],
)  # fmt: skip
def test_kernels_that_move_several_items_at_once(rng, specialise, name, dtypes):
    def draw(shape, dtype):
        x = np.ascontiguousarray(operand(rng, shape, np.dtype(dtype)))
        return x % 70 if "shift" in name else x.astype(dtype)

    for shapes in [((5003,), (5003,)), ((7, 48), (48,)), ((7, 48), (7, 1)), ((1,), (100,))]:
        assert_like_numpy(name, *map(draw, shapes, dtypes))
    if len(dtypes) == 2:
        assert_like_numpy(name, draw((101,), dtypes[0]), draw((1,), dtypes[1])[0])


def test_layouts_that_cannot_move_several_items_at_once(rng, specialise):
    x = rng.integers(0, 100, (9, 50), np.int32)
    for part in (np.s_[:, :48], np.s_[:, ::2], np.s_[::-1], np.s_[:, ::-1]):
        assert_like_numpy("bitwise_xor", x[part], x[part][0])
    shifted = on_device.upload(x.ravel())[1:]
    result = on_device.download(fastops.bitwise_xor(shifted, 5))
    np.testing.assert_array_equal(result, x.ravel()[1:] ^ 5)


@pytest.mark.parametrize("name", ["tril_indices", "triu_indices"])
def test_triangles(rng, name):
    cases = [(0, 5, 0), (1, 1, 0), (5000, 1, 0), (2, 9000, 3), (700, 700, 0), (900, 300, -200)]
    cases += [(*rng.integers(0, 90, 2), rng.integers(-90, 90)) for _ in range(60)]
    for row, col, offset in cases:
        dtype = awkward.pick(rng, ["int32", "int64"])
        got = on_device.download(getattr(fastops, name)(row, col, offset, dtype, device="cuda"))
        want = np.array(getattr(np, name)(row, offset, col), dtype)
        np.testing.assert_array_equal(got, want, strict=True)


def test_a_corner_of_a_huge_triangle():
    n = 2**63
    got = on_device.download(fastops.triu_indices(n, n, n - 2, device="cuda"))
    assert got.tolist() == [[0, 0, 1], [n - 2, n - 1, n - 1]]


def test_rows_where_a_square_root_is_not_exact(rng):
    from numba import cuda

    from fastops._core.trapezoid import lower_trapezoid, upper_trapezoid
    from fastops._cuda.kernels.triangle import locate_pair

    @cuda.jit
    def locate(shape, pairs, places):
        i = cuda.grid(1)
        if i < pairs.size:
            places[i, 0], places[i, 1], _ = locate_pair(shape, pairs[i])

    n = 2**30
    rows = np.concatenate([rng.integers(1, n, 200), [4607, 2**27, n - 2, n - 1]])
    for shape, starts, first, last in [
        (lower_trapezoid(n, n, 0), rows * (rows + 1) // 2, 0 * rows, rows - 1),
        (upper_trapezoid(n, n, 0), rows * n - rows * (rows - 1) // 2, rows, 0 * rows + n - 1),
    ]:
        places = cuda.device_array((2 * rows.size, 2), np.int64)
        locate[128, 32](shape, cuda.to_device(np.concatenate([starts, starts - 1])), places)
        np.testing.assert_array_equal(
            places.copy_to_host().T, np.block([[rows, rows - 1], [first, last]])
        )
