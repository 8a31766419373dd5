import itertools

import numpy as np
import pytest

import fastops
from fastops._cpu.backend import CpuBackend

SIDES = {fastops.tril_indices: np.less_equal, fastops.triu_indices: np.greater_equal}


def check(function, rows, cols, offset, dtype):
    inside = SIDES[function](np.arange(cols) - np.arange(rows)[:, None], offset)
    want = np.array(np.nonzero(inside), dtype)
    np.testing.assert_array_equal(function(rows, cols, offset, dtype), want, strict=True)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("function", SIDES)
def test_against_a_mask(rng, threads, function, dtype):
    for rows, cols, offset in itertools.product(range(5), range(5), range(-5, 6)):
        check(function, rows, cols, offset, dtype)
    for rows, cols in [(17, 33), (300, 300), (2, 200_000), (200_000, 3), (40, 900), (900, 40)]:
        for offset in (0, int(rng.integers(-rows, cols))):
            check(function, rows, cols, offset, dtype)


def test_cost_depends_on_the_result_alone():
    big = 10**12
    assert fastops.triu_indices(big, big, big - 1).tolist() == [[0], [big - 1]]
    assert fastops.tril_indices(big, 10**30, 1 - big).tolist() == [[big - 1], [0]]
    assert fastops.tril_indices(1, 2, 10**30).tolist() == [[0, 0], [0, 1]]
    assert fastops.triu_indices(2, 1, -(10**30)).tolist() == [[0, 1], [0, 0]]
    assert fastops.triu_indices(10**30, 1).tolist() == [[0], [0]]


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_largest_index(target, dtype):
    most = int(np.iinfo(dtype).max)
    assert fastops.tril_indices(most + 1, 9, 1 - most, dtype).tolist() == [
        [most - 1, most, most],
        [0, 0, 1],
    ]
    assert fastops.triu_indices(1, most + 1, most - 40, dtype)[1, -1] == most
    with pytest.raises(ValueError, match=f"cannot hold the largest index, {most + 1}"):
        fastops.triu_indices(1, most + 2, most, dtype)


def test_empty_triangles_need_no_back_end(monkeypatch):
    monkeypatch.setattr(CpuBackend, "fill_triangle", None)
    for arguments in [(0, 5), (5, 0), (3, 3, -3), (10**30, 0)]:
        assert fastops.tril_indices(*arguments, dtype="int32").shape == (2, 0)


def test_arguments():
    want = [[1, 2, 2], [0, 0, 1]]
    assert fastops.tril_indices(np.uint64(3), None, np.int8(-1), device="cpu").tolist() == want
    for arguments, error, message in [
        ((-1, 3), ValueError, "row=-1"),
        ((3, -1), ValueError, "col=-1"),
        ((3.0, 3), TypeError, "row=3.0"),
        ((3, 3, None), TypeError, "offset=None"),
        ((3, 3, 0, "float32"), ValueError, "dtype='float32'"),
        ((3, 3, 0, "long int"), TypeError, "dtype='long int'"),
        ((10**8, 10**8), MemoryError, "allocate"),
        ((10**12, 10**12), MemoryError, "cannot fit in memory"),
    ]:
        with pytest.raises(error, match=message):
            fastops.tril_indices(*arguments)
    with pytest.raises(ValueError, match="device='tpu'"):
        fastops.triu_indices(3, 3, device="tpu")


def test_col_defaults_to_row():
    assert fastops.triu_indices(2).tolist() == [[0, 0, 1], [0, 1, 1]]
    assert fastops.tril_indices(2, offset=-1).tolist() == [[1], [0]]
