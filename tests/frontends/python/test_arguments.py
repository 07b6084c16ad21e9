"""Every kind of argument and result."""

from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from support.python_programs import assert_matches_python, diagnostics_of

import jupyter_addebug as ad

X = np.array([0.3, 0.8, 1.1])
Pair = namedtuple("Pair", "first second")


@dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    bias: float

    def apply(self, x):
        return np.tanh(self.weights @ x + self.bias)


@pytest.mark.parametrize(
    "other",
    [2, True, 2.5, 1 + 2j, np.float32(2), np.int8(-3), np.uint16(3), np.array(2.0), np.complex64(1j)]
    + [np.array([1, 0, 2], dtype) for dtype in ("bool", "int8", "uint32", "int64", "float32", "complex128")],
    ids=repr,
)
def test_numbers_of_any_dtype(other):
    assert_matches_python(lambda x, other: np.sum(np.abs(x * other + x**2)), X, other)


def test_layouts():
    matrix = np.arange(12.0).reshape(3, 4) / 10
    frozen = matrix.copy()
    frozen.flags.writeable = False
    for array in (np.asfortranarray(matrix), matrix[::-1, ::2], frozen, matrix[:, :0]):
        assert_matches_python(lambda a: np.sum(a[0] * a[2] ** 2), array)


def test_float32_stays_float32_through_a_loop():
    def decay(y, rate):
        for _ in range(3):
            y = y - 0.1 * rate * y
        return np.sum(y)

    gradient = ad.grad(decay)(X.astype(np.float32), 1.0)
    assert gradient.dtype == np.float32
    np.testing.assert_allclose(gradient, 0.9**3, rtol=1e-6)


def test_nested_parameters():
    def loss(p, kind, activation, nothing):
        h = p["input"].first
        for layer in p["layers"]:
            h = layer.apply(h)
        return activation(h[0]) * p["input"].second[1] if kind == "plain" and nothing is None else 0.0

    layers = [Layer(np.eye(3), 0.1), Layer(np.ones((2, 3)), -0.2)]
    gradient = ad.grad(loss)({"input": Pair(X, [1.0, 2.0]), "layers": layers}, "plain", np.exp, None)

    def by_bias(bias):
        return loss(
            {"input": Pair(X, [1.0, 2.0]), "layers": [Layer(np.eye(3), bias), layers[1]]}, "plain", np.exp, None
        )

    assert gradient["layers"][0].bias == pytest.approx((by_bias(0.1 + 1e-6) - by_bias(0.1 - 1e-6)) / 2e-6)
    assert gradient["input"].second == [0.0, pytest.approx(by_bias(0.1) / 2)]


def test_star_and_keyword_arguments_at_the_entry():
    def loss(x, *factors, power=2, **named):
        return x**power * factors[0] * factors[1] + named["shift"] * x

    assert ad.grad(loss)(2.0, 3.0, 2, power=3, shift=0.5) == 72.5


def test_structured_results():
    def outputs(x):
        return {"pair": Pair(x[::-1], x[0] * x[1]), "list": [v * v for v in x], "count": len(x)}

    value, tangent = ad.jvp(outputs, (X,), (np.array([1.0, 0.0, 0.0]),))
    np.testing.assert_array_equal(value["pair"].first, X[::-1])
    np.testing.assert_array_equal(tangent["pair"].first, [0, 0, 1])
    np.testing.assert_allclose(tangent["list"], [0.6, 0, 0])
    assert (value["count"], tangent["pair"].second) == (3, 0.8)


@pytest.mark.parametrize(
    "function", [lambda x: np.prod(x * 2), lambda x: np.prod(x[1:] + x[:2]), lambda x: x[0] * (x == x[::-1])]
)
def test_list_arithmetic_is_not_taken_for_array_arithmetic(function):
    (fault,) = diagnostics_of(function, [1.0, 2.0, 3.0])
    assert "np.array" in fault.help


def test_list_of_numbers():
    assert_matches_python(lambda x, c: sum(x[i] * c[i] for i in range(len(c))) + np.sum(x * c), X, [1.0, 2, 3])


def test_slice_of_a_list_is_a_copy():
    def loss(x, rows):
        y = rows[1][:]
        y[0] = x[0]
        rows[0][1] = x[1]
        return y[0] * rows[1][0] * rows[0][1] * rows[::-1][0][1] if rows[0][:1] else 0.0

    assert_matches_python(loss, X, [[0.0, 2.0], [3.0, 4.0]])
