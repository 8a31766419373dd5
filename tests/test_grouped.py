"""Groups against brute force: each lane is built by hand and given to the oracle."""

import tracemalloc

import awkward
import numpy as np
import oracle
import pytest
from awkward import pick
from numpy.testing import assert_array_equal

import fastops
from fastops import grouped, nanmedian
from fastops._cpu import grouping, groups

NAN = np.nan
LABELS = {
    "small": lambda n: n.astype("i1") - 3,
    "wide": lambda n: (n - 2) * 10**16,
    "unsigned": lambda n: (2**64 - 1 - n.astype("u8")).astype(">u8"),
    "bool": lambda n: n % 2 == 0,
    "float": lambda n: np.where(n == 1, NAN, np.where(n == 2, -0.0, n * 0.5)).astype("f4"),
    "date": lambda n: np.where(n == 1, np.datetime64("NaT", "D"), n.astype("M8[D]")),
    "text": lambda n: np.char.add("é", n.astype("U3")),
    "bytes": lambda n: n.astype("S3"),
    "string": lambda n: n.astype("U3").astype("T"),
    "object": lambda n: np.where(n == 1, None, n.astype("U3").astype(object)),
    "masked": lambda n: np.ma.masked_equal(n, 1),
}


def draw_labels(rng, shape):
    count = pick(rng, [1, 2, 5, 12, 100])
    numbers = rng.integers(count, size=shape) if rng.random() < 0.6 else rng.zipf(1.4, shape) % 100
    if rng.random() < 0.2:
        numbers = np.sort(numbers, None).reshape(shape)
    return LABELS[pick(rng, list(LABELS))](numbers)


def members_by_key(keys):
    """The flat positions of each key, in sorted order."""
    found = {}
    for position, row in enumerate(zip(*(key.ravel().tolist() for key in keys), strict=True)):
        if all(label is not None and label == label for label in row):
            found.setdefault(row, []).append(position)
    return dict(sorted(found.items()))


def check_view(rng, x, nodata, keys, axes):
    members = members_by_key(keys)
    view = grouped(x, keys if keys[1:] else keys[0], axes)
    assert [key if keys[1:] else (key,) for key in view.keys.tolist()] == list(members)
    q, method = awkward.quantiles(rng), pick(rng, oracle.METHODS)
    function = pick(rng, [fastops.nanquantile, fastops.quantile, fastops.nanmad])
    options = {"nodata": nodata} | (
        {} if function is fastops.nanmad else {"q": q, "method": method}
    )
    lead = np.ndim(options.get("q", 0))
    flat = np.moveaxis(x, axes, range(len(axes)))
    flat = flat.reshape(-1, *flat.shape[len(axes) :])
    try:
        result = function(view, **options)
    except OverflowError:
        assert function is fastops.nanmad
        assert x.dtype.kind in "mM"
        return
    assert result.shape[lead + min(axes)] == len(members)
    for number, own in enumerate(members.values()):
        got = result[(slice(None),) * (lead + min(axes)) + (slice(number, number + 1),)]
        got = got.squeeze(lead + min(axes))
        if function is fastops.nanmad:
            oracle.check_mad(got, flat[own], 0, nodata=nodata)
        else:
            oracle.check_quantiles(
                got, flat[own], q, 0, method, function != fastops.quantile, nodata
            )
    if sum(map(len, members.values())) == len(flat):
        spread = function(grouped(x, keys, axes, transform=True), **options)
        spread = np.moveaxis(spread, [lead + axis for axis in axes], range(len(axes)))
        spread = spread.reshape(-1, *spread.shape[len(axes) :])
        for number, own in enumerate(members.values()):
            got = np.moveaxis(result, lead + min(axes), 0)[number : number + 1]
            for part in (np.ma.getdata, np.ma.getmaskarray):
                assert part(spread)[own].tobytes() == part(got).tobytes() * len(own)


@pytest.mark.kernel
@pytest.mark.parametrize("scratch_bytes", [1, 20_000, 10**7])
def test_any_layout_dtype_and_labels(rng, threads, scratch_bytes, monkeypatch):
    monkeypatch.setattr(groups.limits, "scratch_bytes", scratch_bytes)
    monkeypatch.setattr(groups.limits, "groups_at_once", 7)
    monkeypatch.setattr(grouping, "_LEAST_CHUNK", 4)
    for _ in range(25):
        shape = awkward.shape(rng, 3, (1, 2, 3, 7, 17, 40, 130), 1500) or (200,)
        axes = tuple(rng.permutation(len(shape))[: pick(rng, [1, 1, 2])].tolist())
        own = tuple(shape[axis] for axis in axes)
        keys = tuple(draw_labels(rng, own) for _ in range(pick(rng, [1, 1, 1, 2, 3])))
        check_view(rng, *awkward.with_missing(rng, shape), keys, axes)


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(150_000,), (6000, 3), (3, 6000), (900, 70)])
def test_long_and_uneven_groups(rng, threads, shape):
    axis = int(np.argmax(shape))
    for _ in range(2):
        x, nodata = awkward.with_missing(rng, shape)
        check_view(rng, x, nodata, (np.minimum(rng.zipf(1.5, shape[axis]), 25),), (axis,))


@pytest.mark.kernel
@pytest.mark.parametrize("spread", [1, 10**12])
def test_many_small_groups(rng, threads, spread):
    labels = rng.integers(70_000, size=200_000) * spread
    x = rng.standard_normal(len(labels))
    order = np.lexsort((x, labels))
    keys, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    view = grouped(x, labels)
    assert_array_equal(view.keys, keys)
    assert_array_equal(nanmedian(view, mode="min"), x[order][starts + (sizes - 1) // 2])


def test_what_peers_get_wrong():
    assert fastops.nanquantile(grouped([1, np.inf, np.inf], [0, 0, 0]), 0.75) == np.inf
    dates = (17 * 10**17 + np.array([1, 3])).astype("M8[ns]")
    assert nanmedian(grouped(dates, ["a", "a"])).astype("i8") == 17 * 10**17 + 2


def test_every_integer_may_occur_beside_padding():
    x = np.arange(-128, 128, dtype="i1").repeat(3)[:-1]
    assert_array_equal(nanmedian(grouped(x, x), mode="min"), np.arange(-128, 128))
    for dtype in ("i4", "i8", "u8"):
        x = np.array([np.iinfo(dtype).max] * 37 + [np.iinfo(dtype).min] * 35, dtype)
        assert_array_equal(nanmedian(grouped(x, x), mode="min"), x[[-1, 0]])


def test_keys_fix_the_groups_and_their_order():
    x, by = [1.0, 2.0, 4.0, 8.0], ["b", "a", "b", "c"]
    view = grouped(x, by, keys=["b", "z", "a"])
    assert view.keys.tolist() == ["b", "z", "a"]
    assert_array_equal(nanmedian(view), [2.5, NAN, 2])
    assert_array_equal(nanmedian(grouped(x, by, keys=["b"], transform=True)), [2.5, NAN, 2.5, NAN])
    assert_array_equal(
        nanmedian(grouped(x, (by, [0, 0, 1, 1]), keys=[("b", 1), ("a", 1)])), [4, NAN]
    )
    days = np.array([0, 1, 0, 1], "M8[D]")
    assert_array_equal(nanmedian(grouped(x, days, keys=["1970-01-02"])), [5])
    assert_array_equal(nanmedian(grouped(x, np.float32([0.1, 0.2] * 2), keys=[0.1])), [2.5])
    assert nanmedian(grouped(x, by, keys=[])).shape == (0,)


def test_a_group_with_no_value_needs_a_marker_among_integers():
    view = grouped([1, 2], [0, 0], keys=[0, 1])
    assert_array_equal(nanmedian(view, mode="min", nodata=-1), [1, -1])
    with pytest.raises(ValueError, match="nodata"):
        nanmedian(view, mode="min")
    with pytest.raises(ValueError, match="nodata"):
        nanmedian(grouped([1, 2], [0, NAN], transform=True), mode="min")
    masked = nanmedian(grouped(np.ma.array([1, 2]), [0, NAN], transform=True), mode="min")
    assert masked.tolist() == [1, None]


def test_missing_labels_in_a_list_of_text():
    assert_array_equal(nanmedian(grouped([1, 2, 4, 8], ["a", NAN, None, "a"])), [4.5])


def test_large_integers_in_a_list_stay_apart():
    assert grouped([1, 2, 3], [2**60 + 1, NAN, 2**60]).keys.tolist() == [2**60, 2**60 + 1]
    assert grouped([1, 2, 3], [2**63 + 1, -1, 2**63]).keys.tolist() == [-1, 2**63, 2**63 + 1]


def test_zero_size():
    assert nanmedian(grouped(np.empty((0, 3)), [], 0)).shape == (0, 3)
    assert fastops.quantile(grouped(np.empty((2, 0)), [5, 6], 0), [0, 1]).shape == (2, 2, 0)
    assert_array_equal(nanmedian(grouped([], [], keys=[1, 2])), [NAN, NAN])
    assert_array_equal(nanmedian(grouped([1.0], [NAN], transform=True)), [NAN])
    assert nanmedian(grouped([1.0], [NAN])).shape == (0,)


def test_a_view_follows_its_values_and_keeps_its_labels():
    x, by = np.array([1.0, 2.0]), np.array([0, 1], "u1")
    view = grouped(x, by)
    x[0], by[:], view.keys[:] = 7, 1, 9
    out = np.empty(2)
    assert nanmedian(view, out=out) is out
    assert (out.tolist(), view.keys.tolist()) == ([7, 2], [0, 1])


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: grouped([1, 2, 3], [0, 1]), ValueError, r"by has shape \(2,\).*\(3,\)"),
        (lambda: grouped(np.ones((2, 3)), [0, 1]), ValueError, "say which with axis"),
        (lambda: grouped(np.ones((2, 3)), [0, 1], (0, 1)), ValueError, "an axis for each"),
        (lambda: grouped([1, 2], [0, 1], 1), np.exceptions.AxisError, "axis 1"),
        (lambda: grouped([1, 2], "a"), TypeError, "columns or coordinates"),
        (lambda: grouped([1, 2], ()), ValueError, "no labels"),
        (lambda: grouped([1, 2], ["a", 1]), TypeError, "cannot be ordered"),
        (lambda: grouped([1, 2], [1j, 2j]), TypeError, "cannot be ordered"),
        (lambda: grouped([1, 2], [{}, {}]), TypeError, "cannot be ordered"),
        (lambda: grouped([1, 2], [0, 1], keys=[0, 0]), ValueError, "twice"),
        (lambda: grouped([1, 2], [0, 1], keys=["a"]), TypeError, "cannot equal"),
        (lambda: grouped([1, 2], [0, 1], keys=1), TypeError, "sequence"),
        (lambda: grouped([1], ([0], [1]), keys=[0]), ValueError, "tuple of 2"),
        (lambda: grouped(grouped([1], [0]), [0]), TypeError, "view already"),
        (lambda: nanmedian(grouped([1], [0]), 0), TypeError, "no axis"),
        (lambda: nanmedian(grouped([1], [0]), keepdim=True), TypeError, "no keepdim"),
        (lambda: fastops.log(grouped([1], [0])), TypeError, "only an order statistic"),
        (lambda: nanmedian(grouped(["a"], [0])), TypeError, "cannot order"),
    ],
)
def test_bad_input(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_tensors_stay_tensors_and_refuse_gradients():
    x = fastops.to_tensor([1.0, 2.0, 5.0], stop_gradient=False)
    result = nanmedian(grouped(x, fastops.to_tensor([0, 1, 0])))
    assert result.numpy().tolist() == [3, 2]
    with pytest.raises(NotImplementedError, match="no gradient for a grouped view"):
        result.backward()


def test_torch():
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, 2.0, 5.0], requires_grad=True)
    result = nanmedian(grouped(x, torch.tensor([0, 1, 0])))
    assert result.tolist() == [3, 2]
    with pytest.raises(NotImplementedError, match="no gradient for a grouped view"):
        result.sum().backward()
    compiled = torch.compile(lambda x: nanmedian(grouped(x, [0, 1, 0])) + 1, backend="eager")
    assert compiled(x.detach()).tolist() == [4, 3]


def test_static_programs_refuse_views():
    with fastops.static.program_guard(fastops.static.Program()):
        x = fastops.static.data("x", [2], "float64")
        with pytest.raises(NotImplementedError, match="grouped view"):
            nanmedian(grouped(x, [0, 1]))


def test_a_stack_is_never_copied_whole():
    stack = np.ones((120, 500, 500), "u2")
    tracemalloc.start()
    result = nanmedian(grouped(stack, np.arange(120) % 12, 0), mode="min", nodata=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.nbytes + 16e6


@pytest.mark.parametrize("kind", ["text", "far apart"])
def test_many_distinct_labels_stay_within_the_memory_of_a_column(rng, kind):
    x, names = rng.random(1_000_000, "f4"), rng.integers(2**62, size=190_000)
    labels = rng.choice(names.astype(str).astype(object) if kind == "text" else names, len(x))
    tracemalloc.start()
    result = nanmedian(grouped(x, labels))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.nbytes + 16e6 + x.nbytes + labels.nbytes
