"""What only a GPU can show: streams that run beside the host, CUDA graphs and memory pools."""

import contextlib
import functools
import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastops

pytestmark = pytest.mark.cuda

SHAPE = (4, 6, 8, 200)
CALLS = {
    "log": fastops.log,
    "equal": lambda x: fastops.equal(x, 3.0),
    "short": lambda x: fastops.nanmedian(x, 0),
    "medium": lambda x: fastops.nanmedian(x, 3),
    "long": fastops.nanmedian,
    "at an index": lambda x: fastops.nanmedian(x, 2, mode="min").values,
    "mad": fastops.nanmad,
    "3 q": lambda x: fastops.nanquantile(x, [0.1, 0.5, 0.9], 3),
    "101 q": lambda x: fastops.nanquantile(x, np.linspace(0, 1, 101), 3),
    "4-d map": lambda x: fastops.equal(x[:, :5, :7, :9], x[:, 1:, 1:, 1:10]),
    "4-d lanes": lambda x: fastops.nanmedian(x[:, :5, :7, :9], 1),
}
DIFFERENTIABLE = [name for name in CALLS if name not in ("equal", "4-d map")]


@pytest.fixture(autouse=True)
def hardware(fake):
    global cuda, cupy, torch
    if fake:
        pytest.skip("needs a GPU")
    from numba import cuda

    cupy, torch = map(pytest.importorskip, ("cupy", "torch"))
    yield
    torch.cuda.synchronize()


def draw(seed=0, shape=SHAPE):
    rng = np.random.default_rng(seed)
    return (rng.integers(1, 9, shape) + rng.integers(0, 2, shape) * rng.random(shape)).astype("f4")


def put(kind, data):
    movers = {"torch": lambda a: torch.as_tensor(a).cuda(), "numba": cuda.to_device}
    return movers.get(kind, cupy.asarray)(data)


def assert_same(got, want):
    if isinstance(got, torch.Tensor):
        got = got.numpy(force=True)
    got = fastops.to_tensor(got).numpy()
    np.testing.assert_allclose(got, np.asarray(want), rtol=1e-5, atol=1e-6)


def stall(handle, seconds=0.3):
    stream = torch.cuda.ExternalStream(handle) if handle else torch.cuda.default_stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(int(seconds * 2e9))


def is_busy(handle):
    from cuda.bindings import driver

    return driver.cuStreamQuery(handle)[0] == driver.CUresult.CUDA_ERROR_NOT_READY


def litter():
    """Overwrite main memory that was freed."""
    return [np.zeros(size) for size in (1, 2, 3, 4, 6, 101) for _ in range(50)]


@contextlib.contextmanager
def side_stream(kind):
    if kind == "torch":
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            yield stream.cuda_stream
    else:
        per_thread = kind == "cupy per thread"
        with cupy.cuda.Stream.ptds if per_thread else cupy.cuda.Stream(non_blocking=True) as stream:
            yield stream.ptr


def gradient(call, x):
    x = x.detach().requires_grad_()
    y = call(x)
    return torch.autograd.grad((y * y).sum(), x)[0]


def capture(call, x, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        result = call(x)
    return graph, result


def run_python(code):
    done = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("kind", ["torch", "cupy", "cupy per thread"])
@pytest.mark.parametrize("name", CALLS)
def test_the_host_never_waits_for_a_stream(kind, name):
    with side_stream(kind) as handle:
        x, source = put(kind, draw(1)), put(kind, draw(2))
        x[...] = x + 0
        assert_same(CALLS[name](x), CALLS[name](draw(1)))
        stall(handle)
        x[...] = source
        result = CALLS[name](x)
        assert is_busy(handle)
        assert_same(result, CALLS[name](draw(2)))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_autograd_on_a_busy_stream_and_in_a_graph(name):
    backward = functools.partial(gradient, CALLS[name])
    with side_stream("torch") as handle:
        x, source = put("torch", draw(1)), put("torch", draw(2))
        backward(x).cpu()
        stall(handle)
        result = backward(x.copy_(source))
        assert is_busy(handle)
        assert_same(result, backward(source.cpu()))
    graph, result = capture(backward, x)
    litter()
    x.copy_(put("torch", draw(3)))
    graph.replay()
    assert_same(result, backward(x.cpu()))


@pytest.mark.parametrize("kind", ["torch", "cupy"])
def test_scratch_is_not_shared_between_streams(kind):
    data = [draw(seed, (2**20,)) for seed in range(2)]
    xs, results = [put(kind, a) for a in data], []
    call = functools.partial(fastops.nanquantile, q=[0.3, 0.6])
    call(xs[0])
    torch.cuda.synchronize()
    is_torch = kind == "torch"
    streams = [torch.cuda.Stream() if is_torch else cupy.cuda.Stream(non_blocking=True) for _ in xs]
    for turn in range(200):
        stream = streams[turn % 2]
        with torch.cuda.stream(stream) if is_torch else stream:
            if turn < 2:
                stall(stream.cuda_stream if is_torch else stream.ptr)
            results.append(call(xs[turn % 2]))
    torch.cuda.synchronize()
    for turn, result in enumerate(results):
        assert_same(result, call(data[turn % 2]))


@pytest.mark.parametrize("kind", ["torch", "cupy", "numba"])
def test_threads_share_shapes(kind):
    barrier = threading.Barrier(16)

    def work(number):
        barrier.wait()
        with side_stream(kind) if kind != "numba" and number % 2 else contextlib.nullcontext():
            x, names = put(kind, draw(number)), ["log", "short", "long", "3 q"] * 5
            for name, result in [(name, CALLS[name](x)) for name in names]:
                assert_same(result, CALLS[name](draw(number)))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))


@pytest.mark.parametrize("name", CALLS)
def test_a_torch_graph_is_right_on_replay(name):
    """With no call before the capture, and other calls between the replays."""
    x = put("torch", draw(1))
    graph, result = capture(CALLS[name], x)
    for seed in (2, 3):
        litter(), CALLS[name](put("torch", draw(9))), fastops.equal(x, 5.0)
        x.copy_(put("torch", draw(seed)))
        graph.replay()
        assert_same(result, CALLS[name](draw(seed)))


@pytest.mark.parametrize("name", CALLS)
def test_a_cupy_graph_leaves_later_arrays_alone(name):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.asarray(draw(1))
        CALLS[name](x)
        stream.begin_capture()
        result = CALLS[name](x)
        graph = stream.end_capture()
        later = [cupy.asarray(np.full(64, 7)) for _ in range(400)]
        for seed in (2, 3):
            litter()
            x.set(draw(seed))
            graph.launch(stream)
            assert_same(result, CALLS[name](draw(seed)))
        assert all((array.get() == 7).all() for array in later)


def test_numba_arrays_in_a_graph():
    stream = cupy.cuda.Stream(non_blocking=True)
    x = cuda.to_device(draw(1)).bind(cuda.external_stream(stream.ptr))
    assert_same(fastops.nanmedian(x), fastops.nanmedian(draw(1)))
    stream.begin_capture()
    result = fastops.nanmedian(x)
    graph = stream.end_capture()
    for seed in (2, 3):
        x.copy_to_device(draw(seed))
        graph.launch(stream)
        assert_same(result, fastops.nanmedian(draw(seed)))


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
@pytest.mark.parametrize("mode", ["global", "relaxed"])
def test_a_graph_refuses_what_it_cannot_replay(mode):
    x = put("torch", draw())
    for call in [
        lambda x: fastops.quantile(x, np.linspace(0, 1, 300)),
        lambda x: fastops.tril_indices(9, 9, device="cuda"),
        lambda x: fastops.to_tensor(x, place="cuda"),
    ]:
        with pytest.raises(RuntimeError, match="graph cannot capture"):
            capture(call, x, capture_error_mode=mode)


def test_a_result_may_be_dropped_during_a_capture():
    x, results = put("torch", draw()), [fastops.tril_indices(3, 3, device="cuda")]
    graph, result = capture(lambda x: (results.clear(), fastops.log(x))[1], x)
    graph.replay()
    assert_same(result, np.log(draw()))


def test_a_result_may_be_dropped_while_another_stream_reads_it():
    for _ in range(2):
        result = torch.as_tensor(fastops.tril_indices(900, 900, device="cuda"), device="cuda")
        torch.cuda.synchronize()
        with side_stream("torch") as handle:
            stall(handle)
            copy = result.clone()
        del result
        others = [fastops.triu_indices(900, 900, device="cuda") for _ in range(3)]
        torch.cuda.synchronize()
        assert_same(copy, np.tril_indices(900))
        assert_same(others[0], np.triu_indices(900))


def test_numba_arrays_on_two_streams():
    """y is written on its own stream before the call, and again after it."""
    x, y, other = (cuda.to_device(a, cuda.stream()) for a in (draw(), draw() + 1, draw() + 1))
    assert_same(fastops.equal(x, y), np.zeros(SHAPE))
    stall(int(y.stream))
    y.copy_to_device(x, y.stream)
    stall(int(x.stream), 0.6)
    result = fastops.equal(x, y)
    assert is_busy(int(y.stream))
    y.copy_to_device(other, y.stream)
    assert_same(result, np.ones(SHAPE))


@pytest.mark.parametrize("kind", ["torch", "cupy"])
def test_tensors_follow_the_streams_of_other_libraries(kind):
    with side_stream(kind) as handle:
        x, source = put(kind, draw(1)), put(kind, draw(2))
        fastops.to_tensor(x, place="cuda").log()
        stall(handle)
        x[...] = source
        tensor = fastops.to_tensor(x, place="cuda")
        stall(0)
        shared = {"torch": torch, "cupy": cupy}[kind].from_dlpack(tensor.log())
        assert_same(shared, np.log(draw(2)))


def test_jax_arrays_are_never_copied_to_the_host():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = pytest.importorskip("jax")
    for dtype in (np.float32, jax.numpy.bfloat16, bool):
        x = jax.device_put(np.ones(5, dtype))
        for given in (x, [x, x]):
            with pytest.raises(TypeError, match="is on a GPU"):
                fastops.nanmedian(given)
    result = fastops.nanmedian(torch.from_dlpack(jax.device_put(draw())), 0)
    assert_same(np.asarray(jax.numpy.from_dlpack(result)), fastops.nanmedian(draw(), 0))


def test_xarray_that_holds_cupy():
    xr = pytest.importorskip("xarray")
    for call, attrs in [
        (lambda x: fastops.nanquantile(x, [0.1, 0.9], "d"), {}),
        (lambda x: fastops.median(x, "d", mode="min").indices, {}),
        (lambda x: fastops.nanmedian(x, "d"), {"_FillValue": 3, "missing_value": 4}),
        (fastops.log, {"_FillValue": 3}),
        (lambda x: fastops.equal(x, x.isel(b=0).T), {}),
        (lambda x: fastops.nanmedian(x.to_dataset(name="v"), "a")["v"], {}),
    ]:
        got, want = (
            call(xr.DataArray(data, dims=list("abcd"), attrs=attrs)).data
            for data in (cupy.asarray(draw()), draw())
        )
        assert isinstance(got, cupy.ndarray)
        assert_same(got, want)


def test_other_allocators_of_cupy():
    for allocator in (cupy.cuda.malloc_async, None):
        with cupy.cuda.using_allocator(allocator), side_stream("cupy"):
            for name in ("log", "long", "3 q"):
                assert_same(CALLS[name](cupy.asarray(draw())), CALLS[name](draw()))


def test_work_goes_on_after_running_out_of_memory():
    with pytest.raises(torch.OutOfMemoryError):
        fastops.log(torch.ones(1, device="cuda").expand(2**37))
    with pytest.raises(MemoryError):
        fastops.log(cupy.broadcast_to(cupy.asarray(np.ones(1, "f4")), (2**37,)))
    for kind in ("torch", "cupy", "numba"):
        assert_same(fastops.nanmedian(put(kind, draw())), fastops.nanmedian(draw()))


@pytest.mark.parametrize("kind", ["torch", "cupy"])
def test_no_device_memory_stays_behind(kind):
    def used():
        return torch.cuda.memory_allocated() + cupy.get_default_memory_pool().used_bytes()

    x = put(kind, draw(0, (40_000,)))
    gc.collect()
    before = used()
    for size in range(1, 300):
        fastops.nanmedian(x), fastops.quantile(x[:99], [0.1, 0.5]), fastops.equal(x[:size], 2)
    assert used() == before


def test_a_forked_child_is_told_that_it_has_no_cuda():
    code = """if True:
        import os, fastops
        held = fastops.tril_indices(3, 3, device="cuda")
        if not os.fork():
            try:
                fastops.tril_indices(3, 3, device="cuda")
            except Exception as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(held.copy_to_host().sum())"""
    complaint, total = run_python(code).splitlines()
    assert ("fork" in complaint, total) == (True, "12")


def test_torch_modes_and_layouts():
    x, want = put("torch", draw()), fastops.nanmedian(draw(), 0)
    with torch.inference_mode():
        assert_same(fastops.nanmedian(x.clone(), 0), want)
    with torch.autocast("cuda"), torch.device("cuda"):
        assert_same(fastops.nanmedian(torch.nn.Parameter(x), 0), want)
    assert_same(fastops.nanmedian(x.to(memory_format=torch.channels_last), 0), want)
    compiled = torch.compile(lambda x: fastops.nanmedian(x + 1, 0) * 2, backend="eager")
    assert_same(compiled(x), 2 * (want + 1))
