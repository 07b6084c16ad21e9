"""Slices, broadcasting and overlapping writes give NumPy's values, for seeded random bounds."""

import numpy as np
import pytest

import jupyter_addebug as ad


def read(a, i, j, k):
    return np.sum(np.sin(a[i:j, k:])) + np.sum(a[:i, j:k] * a[0, 0]) + np.sum(a[i:j:k] ** 2) + np.sum(a[1, ::k][:j])


def write(a, i, j, k):
    a = a * 1.0
    a[abs(i) % 3 :][:2] = a[abs(j) % 3 :][:2] * a[k % 5]
    a[:, :: 1 if k > 0 else -1] += a.T[: 1 if i > 0 else 5] * a[:, abs(j) % 5, None]
    a[i:j] *= a[j % 5 : j % 5 + 1]
    return np.sum(np.cos(a) * np.arange(5.0))


@pytest.mark.parametrize("function", [read, write])
def test_random_bounds(function):
    random = np.random.default_rng(0)
    a, direction = random.normal(size=(2, 5, 5))
    compiled = ad.value_and_grad(function)
    for _ in range(200):
        i, j = map(int, random.integers(-7, 8, size=2))
        k = int(random.choice([-3, -2, -1, 1, 2, 6]))
        value, gradient = compiled(a, i, j, k)
        above, below = (function(a + step * direction, i, j, k) for step in (1e-6, -1e-6))
        assert value == pytest.approx(function(a, i, j, k), rel=1e-9)
        assert np.sum(gradient * direction) == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=1e-5)


def test_broadcasting_decided_at_run_time():
    def combine(a, b):
        return np.sum(np.sin(a * b + a))

    compiled, random = ad.value_and_grad(combine), np.random.default_rng(1)
    for first, second in [((2, 3), (2, 3)), ((1, 3), (2, 1)), ((2, 3), (1, 1)), ((1, 1), (0, 3)), ((2, 1), (2, 3))]:
        a, b = random.normal(size=first), random.normal(size=second)
        value, gradient = compiled(a, b)
        full = np.cos(a * b + a) * (b + 1)
        spread = tuple(axis for axis in (0, 1) if first[axis] == 1)
        assert value == pytest.approx(combine(a, b))
        np.testing.assert_allclose(gradient, full.sum(axis=spread, keepdims=True))
