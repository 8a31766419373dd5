import zlib

import numpy as np
import pytest

import fastops
from fastops._cpu import elementwise, scheduler, selection, targets, tiling
from fastops.ops.order import rule as order_rule

collect_ignore = ["own_suites"]  # which run when their file is named


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="another draw of the random tests")
    parser.addoption("--huge", action="store_true", help="run the slow tests on over 2**31 items")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "huge" in item.keywords and not config.getoption("--huge"):
            item.add_marker(pytest.mark.skip(reason="needs --huge"))


@pytest.fixture
def rng(request):
    return np.random.default_rng(
        [zlib.crc32(request.node.name.encode()), request.config.getoption("--seed")]
    )


@pytest.fixture
def use_target(monkeypatch):
    def forget_kernels():
        targets.load_kernels.cache_clear()
        targets.load_loops.cache_clear()
        elementwise.find_loop.cache_clear()
        elementwise.direct_loops.cache_clear()
        selection.prepare.cache_clear()
        order_rule.direct_selection.cache_clear()

    def use(name):
        monkeypatch.setattr(targets, "_target", name)
        forget_kernels()

    yield use
    forget_kernels()


@pytest.fixture(params=targets.available_targets())
def target(request, use_target):
    use_target(request.param)
    return request.param


@pytest.fixture(autouse=True)
def restore_thread_count():
    before = fastops.get_num_threads()
    yield
    fastops.set_num_threads(before)


@pytest.fixture
def set_limits(target, monkeypatch):
    """Move the sizes at which the kernels change algorithm."""

    def change(**limits):
        for key_bytes in (2, 4, 8):
            for name, value in limits.items():
                monkeypatch.setattr(targets.load_kernels(key_bytes).limits, name, value)

    return change


@pytest.fixture
def set_tiling(monkeypatch):
    """Choose the algorithm of windows, and the sizes of their tiles."""

    def change(**limits):
        tiling.choose_tiling.cache_clear()
        order_rule.direct_selection.cache_clear()
        for name, value in limits.items():
            monkeypatch.setattr(tiling.limits, name, value)

    yield change
    change()


@pytest.fixture(params=[1, 3], ids=["alone", "threaded"])
def threads(request, set_limits, monkeypatch):
    """With several, even small inputs are cut into slices and shared."""
    fastops.set_num_threads(request.param)
    if request.param > 1:
        set_limits(slice_bytes=2048)
        monkeypatch.setattr(scheduler.timing, "worth_waking", 1e-9)
        monkeypatch.setattr(scheduler.timing, "worth_joining", 1e-9)
    return request.param
