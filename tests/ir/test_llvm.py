"""Clean-up before differentiation must keep the derivative, and not only the value."""

import math

import numpy as np
import pytest

import jupyter_addebug as ad


def equal_to_one(x):
    if x == 1.0:
        return x * x
    return x * x + (x - 1.0) ** 2


def chosen_if_equal(x):
    return 2.0 * (x if x == 1.0 else x + (x - 1.0) ** 2)


@pytest.mark.parametrize("function", [equal_to_one, chosen_if_equal])
def test_a_value_tested_for_equality_keeps_its_derivative(function):
    assert ad.grad(function)(1.0) == 2.0
    assert ad.jvp(function, (1.0,), (1.0,))[1] == 2.0


def test_arithmetic_in_a_branch_that_is_not_taken_lets_no_nan_in():
    def guarded(x, data):
        total = 0.0
        for value in data:
            if not math.isnan(value):
                total += x * value
        return total + (1.0 / x if x != 0.0 else 0.0)

    assert ad.grad(guarded)(0.0, np.array([1.0, np.nan, 2.0])) == 3.0


def test_arithmetic_in_a_loop_that_never_runs_lets_no_nan_in():
    def idle(x, n):
        total = x
        for _ in range(n):
            total += math.sqrt(x)
        return total

    assert ad.grad(idle)(0.0, 0) == 1.0


def masked_root(x):
    return np.sum(np.where(x > 0.0, np.sqrt(np.where(x > 0.0, x, 1.0)), 0.0))


def masked_inverse(x):
    return np.sum(1.0 / np.where(x > 0.0, x, 1.0))


@pytest.mark.parametrize(("function", "slope"), [(masked_root, 0.25), (masked_inverse, -0.0625)])
def test_an_operation_stays_behind_the_mask_on_its_input(function, slope):
    assert ad.grad(function)(np.array([-1.0, 0.0, 4.0])).tolist() == [0.0, 0.0, slope]
