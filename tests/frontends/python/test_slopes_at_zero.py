"""Operations that treat a zero apart must keep the slope that they have beside it."""

import numpy as np

import jupyter_addebug as ad


def test_sign_is_flat_at_zero():
    def f(x):
        return np.sum(np.sign(x) * np.arange(1.0, 4.0)) + np.sign(x[0])

    value, gradient = ad.value_and_grad(f)(np.array([0.0, -2.0, 3.0]))
    assert (value, gradient.tolist()) == (1.0, [0.0, 0.0, 0.0])


def test_remainder_of_a_number_slopes_where_it_is_zero():
    def f(x):
        quotient, rest = divmod(x[1], 3.0)
        return np.sin(x[0] % (2 * np.pi)) + 2 * rest + quotient + x[2] % 2 + divmod(-7, 2)[0]

    point = np.array([0.0, -6.0, 4.0])
    value, gradient = ad.value_and_grad(f)(point)
    assert (value, gradient.tolist()) == (f(point), [1.0, 2.0, 1.0])


def test_first_power_of_a_complex_zero_slopes():
    assert ad.grad(lambda x: np.sum((1j * x) ** np.arange(3.0)).imag)(0.0) == 1.0
