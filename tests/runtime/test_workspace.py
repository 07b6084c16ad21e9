import gc
import math
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import jupyter_addebug as ad


def relax(x, steps):
    for _ in range(steps):
        x = np.sin(x) * x + 0.1
    return np.sum(x)


def closed_form(x, steps):
    slope = np.ones_like(x)
    for _ in range(steps):
        x, slope = np.sin(x) * x + 0.1, slope * (np.cos(x) * x + np.sin(x))
    return slope


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


linux_only = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads the resident size from /proc")
X = np.linspace(0.1, 1.0, 1000)


@linux_only
def test_nothing_leaks_over_repeated_calls():
    gradient = ad.grad(relax)

    def work():
        for _ in range(200):
            gradient(X, 50)
            ad.vjp(relax, X, 50)[1](1.0)

    work()
    before = resident_megabytes()
    work()
    # One call's tape is 0.4 MB.
    assert resident_megabytes() - before < 10


@linux_only
def test_a_large_tape_is_freed_with_its_pullback():
    ad.vjp(relax, X, 1)
    _, pullback = ad.vjp(relax, X, 80_000)
    held = resident_megabytes()
    del pullback
    gc.collect()
    assert held - resident_megabytes() > 500


def test_pullbacks_outlive_other_calls_and_changes_to_their_arguments():
    points = [X * scale for scale in (1.0, 0.5, 2.0)]
    expected = [closed_form(point, 3) for point in points]
    pullbacks = [ad.vjp(relax, point, 3)[1] for point in points]
    for point in points:
        point[:] = 0.0
    for index in (0, 2, 2, 1, 0):
        np.testing.assert_allclose(pullbacks[index](2.0)[0], 2 * expected[index])
        ad.grad(relax)(X, 7)


def test_threads_do_not_disturb_each_other():
    gradient = ad.grad(relax)
    gradient(X, 1)
    with ThreadPoolExecutor(4) as pool:
        for steps, found in enumerate(pool.map(lambda steps: gradient(X, steps), range(40))):
            np.testing.assert_allclose(found, closed_form(X, steps), rtol=1e-8, atol=1e-300)


def test_an_exception_keeps_its_type_and_line_and_spoils_no_later_call():
    def pick(x, i):
        y = x * x
        return y[i]

    gradient = ad.grad(pick)
    with pytest.raises(IndexError, match="index 5") as raised:
        gradient(X[:3], 5)
    assert raised.value.report.diagnostics[0].location.line == pick.__code__.co_firstlineno + 2
    assert gradient(X[:3], -3).tolist() == [0.2, 0.0, 0.0]


def test_endless_recursion_raises_and_does_not_crash():
    def fall(x, n):
        return x if n == 0 else math.sin(fall(x, n + 1))

    with pytest.raises(RecursionError):
        ad.grad(fall)(1.0, 1)
    assert ad.grad(fall)(0.0, -1000) == 1.0


def test_an_impossible_allocation_raises():
    with pytest.raises(MemoryError):
        ad.grad(lambda x, n: np.sum(np.ones(n) * x))(1.0, 2**50)
