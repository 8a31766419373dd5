"""A median composite of a cloudy image stack, checked against NumPy and timed beside it."""

import time
from collections.abc import Callable

import numpy as np

import fastops

DAYS, HEIGHT, WIDTH = 40, 500, 512


def cloudy_stack() -> np.ndarray:
    """One synthetic scene on many days, with sensor noise, and NaN under the clouds."""
    rng = np.random.default_rng(0)
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    ground = 0.3 + 0.2 * np.sin(x / 40) * np.cos(y / 25)
    stack = ground.astype(np.float32) + 0.02 * rng.standard_normal(
        (DAYS, HEIGHT, WIDTH), np.float32
    )
    for day in stack:
        for row, col, radius in rng.uniform((0, 0, 20), (HEIGHT, WIDTH, 90), (8, 3)):
            day[(y - row) ** 2 + (x - col) ** 2 < radius**2] = np.nan
    return stack


def _best_time(call: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def main() -> int:
    stack = cloudy_stack()
    print(f"Median composite of {DAYS} synthetic images of {HEIGHT} x {WIDTH} pixels, ", end="")
    print(f"{np.isnan(stack).mean():.0%} cloud (best of 3 calls)")
    ours, composite = _best_time(lambda: fastops.nanmedian(stack, axis=0))
    theirs, expected = _best_time(lambda: np.nanmedian(stack, axis=0))
    agrees = np.array_equal(composite, expected, equal_nan=True)
    print(f"  numpy.nanmedian    {theirs * 1e3:8.1f} ms")
    print(f"  fastops.nanmedian  {ours * 1e3:8.1f} ms   {theirs / ours:.0f}x faster")
    print(f"  instruction set    {fastops.get_instruction_set():>8}")
    print(f"  threads            {fastops.get_num_threads():8}")
    print("The results are identical." if agrees else "THE RESULTS DIFFER.")
    return 0 if agrees else 1
