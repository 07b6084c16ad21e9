"""Programs of the kind that people write: each must give Python's value and the finite-difference gradient."""

import enum
import functools
import itertools
import logging
import math
from collections import namedtuple
from dataclasses import dataclass, replace
from typing import NamedTuple

import numba
import numpy as np
import pytest
from support.python_programs import Programs, assert_matches_python

program = Programs()

TABLE = np.array([0.5, 1.5, 2.5, 3.5])
WEIGHTS = [1.0, 2, 3.0]
SETTINGS = {"scale": 2.0, "steps": 3, "name": "euler", "table": TABLE}
Point = namedtuple("Point", "x y")
Scheme = enum.Enum("Scheme", "EXPLICIT IMPLICIT")
SCHEME = Scheme.IMPLICIT
MASS_BY_NUMBER, MASS_BY_NAME = {1: 1.0, 8: 16.0}, {"H": 1.0, "O": 16.0}
EDGES = [(0, 1), (1, 3)]
LOG = logging.getLogger(__name__)


class Spring(NamedTuple):
    stiffness: float
    rest: float = 1.0

    def __add__(self, other):
        return Spring(self.stiffness + other.stiffness, self.rest)

    def energy(self, length):
        return 0.5 * self.stiffness * (length - self.rest) ** 2


@dataclass
class Body:
    mass: float
    velocity: np.ndarray
    drag: float = 0.25

    @property
    def kinetic(self):
        return 0.5 * self.mass * np.sum(self.velocity**2)

    def loss(self, time):
        return self.drag * time * self.kinetic


class Model:
    offset = 0.5

    def __init__(self):
        self.data = TABLE * 2
        self.inner = Point(2.0, 3)

    def residual(self, x):
        return x - self.data + self.offset * self.inner.x

    def __call__(self, x):
        return np.sum(self.residual(x) ** self.inner.y)


MODEL = Model()


def scaled(x, factor=2.0, *, shift=1.0, weights=None):
    if weights is None:
        weights = np.ones(len(x))
    return np.sum(weights * (factor * x + shift) ** 2)


def total(*terms, **options):
    result = 0.0
    for term in terms:
        result += term
    return result * options.get("scale", 1.0)


@numba.njit
def jitted(x):
    return np.sum(np.sin(x))


def is_even(x, n):
    return x if n == 0 else 0.5 * is_odd(x * x, n - 1)


def is_odd(x, n):
    return is_even(math.sin(x), n)


def rk2(f, y, steps):
    for _ in range(steps):
        y = y + 0.1 * f(y + 0.05 * f(y))
    return y


def make_decay(rate):
    def decay(y):
        return -rate * y

    return decay


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2.0 * function(*args, **kwargs)

    return wrapper


@logged
def decorated(a, b):
    return a * b


def activation(x, kind):
    if kind == "tanh":
        return np.tanh(x)
    if kind in ("square", "quadratic"):
        return np.sum(x * x)
    raise ValueError(f"unknown kind {kind!r}")


def pick(pair, index):
    return pair[index]


DECAY = make_decay(0.3)
PARTIAL = functools.partial(scaled, factor=3.0, shift=0.5)


@program
def keywords_and_defaults(x):
    return scaled(x) + scaled(x, 3, shift=x[0]) + scaled(weights=x, x=TABLE) + PARTIAL(x)


@program
def star_arguments(x):
    pair = (x[2], x[3])
    return total(x[0], x[1], scale=x[2]) * total(*pair) + decorated(x[0], b=x[1]) + scaled(x, **{"shift": x[0]})


@program
def existing_njit(x):
    return jitted(x * x)


@program
def mutual_recursion(x):
    return is_even(x[0], 3) + is_odd(x[1], 2)


@program
def closures(x):
    rate = x[0]

    def growth(y, gain=2.0):
        return gain * rate * np.sin(y)

    first = rk2(growth, x, 3)
    rate = x[1]
    second = rk2(lambda y, k=x[2]: growth(y, gain=0.5) * k, first, 2)
    return np.sum(rk2(DECAY, second, 2) * rk2(make_decay(x[3]), x, 2))


@program
def recursive_inner_function(x):
    def power(n):
        return 1.0 if n == 0 else x[n % 4] * power(n - 1)

    return power(6)


@program
def partial_made_inside(x):
    return functools.partial(scaled, shift=x[1])(x)


@program
def comprehensions(x):
    squares = [v * v for v in x if v > 0.5]
    pairs = np.array([[a * b for a in x] for b in x])
    return sum(squares) * sum(x[i] * x[j] for i in range(4) for j in range(i)) + pairs[1, 2] + max(v for v in x)


@program
def lists(x):
    states = [x]
    history = []
    for _ in range(12):
        states.append(np.sin(states[-1]) + x)
        history.append(states[-1][0])
    history[3] *= history.pop()
    return sum(history) + states[2][1]


@program
def global_data(x):
    result = SETTINGS["scale"] * np.sum(SETTINGS["table"] * x**2)
    for i in range(SETTINGS["steps"]):
        result += WEIGHTS[i] * x[i] * math.pi
    return result if SETTINGS["name"] == "euler" else 0.0


@program
def objects(x):
    return MODEL(x) + np.sum(MODEL.residual(x)) * MODEL.data[1]


@program
def records_made_inside(x):
    point = Point(x[0], y=x[1])
    body = Body(x[2], velocity=x)
    options = {"gain": x[3], "vector": x * x}
    return point.x * point.y + Spring(x[0]).energy(x[3]) + body.loss(2) + options["gain"] * options["vector"][1]


@program
def branches_decided_by_types(x):
    extra = x[0] if isinstance(x, np.ndarray) and x.ndim == 1 else x
    return activation(x, "tanh")[1] * activation(x, "square") + extra + pick((x, 2.0), 0)[1]


@program
def loops(x):
    result = 0
    for i, (a, b) in enumerate(zip(x, x[::-1], strict=False), start=1):
        result += i * a * b
    for k in range(3, -1, -2):
        result *= x[k]
    for row in x[:, None] * x:
        if row[0] > 10.0:
            break
        result += row[-1]
    else:
        result += x[0]
    for v in reversed(x):
        result = result * 0.5 + v
    for i in reversed(range(len(x))):
        result = result * 0.5 + x[i - 1]
    while result > 1.0:
        result = result / 2 - 0.01 * x[1]
    return result


@program
def loop_over_mixed_numbers(x):
    result = 0.0
    for weight in (1, 0.5, x[0]):
        result += weight * x[1]
    return result


@program
def unpacking(x):
    a, b, c, d = x
    first, rest = a, (*x.shape, b, c)
    (p, q), r = x[:2], d
    a, b = b, a * c
    return a * b + first * rest[2] + p * q * r


@program
def overlapping_assignment(x):
    y = x * x
    y[1:] = y[:-1]
    y[:-1] += y[1:] * x[1:]
    y[::-1] = y * x
    y -= y[0]
    y[1:] *= y[1:2]
    a = x[:, None] * y
    a += a.T
    a[:, 0] = a[0]
    return np.sum(np.sin(a))


def bump(y):
    y[0] += 1.0
    return y


@program
def expression_around_a_write(x):
    y = x.copy()
    return np.sum((y * y) * bump(y) + y)


@program
def broadcasting(x):
    a = x[:, None] * x[None, :] + x
    a[1:3] = x[:1] * a[2:] + x
    a[..., 0] /= x[0:1] + 1
    return np.sum(np.cos(a * a[:1] - a[:, 1:2]))


@program
def slices(x):
    n = 2
    return np.sum(x[-3:-1]) * np.sum(x[n:100]) + np.sum(x[3:1]) + np.sum(x[-9 : n + 1 : 2] * x[:0:-n]) + x[-n]


@program
def powers(x):
    n = 3
    return x[0] ** 3 + x[1] ** -2 + x[2] ** x[3] + 2 ** x[0] + np.sum(x**0.5 + x**n + x**0) * n**2 * n**-1 * (-1) ** n


@program
def integer_arithmetic(x):
    i = -7
    for j in range(1, 4):
        i += i // j + i % j + (j << 1)
    return x[i % 4] * (i / 2) + x[1] % 0.3 + abs(x[2] - 5) + float(i) * min(x[0], x[3], 9) + pow(x[1], 2)


@program
def products(x):
    a = x[:, None] * x[:3] + 1.0
    return (a.T @ a)[0, 1] + x @ a @ x[1:] + np.dot(a[::2], a[0])[1] + x[::2].dot(x[:2]) + np.arange(4) @ x


@program
def complex_numbers(x):
    z = (x[0] + 1j * x[1]) ** 2 / complex(x[2], 1.0)
    return abs(z) + np.sum(np.abs(np.exp(1j * x) * z + x)) + z.conjugate().imag


@program
def messages_and_checks(x):
    assert len(x) == 4, f"got {len(x)} values"
    if x[0] < -1:
        raise ValueError("bad value {:.2f}".format(x[0]))  # noqa: UP032
    print(f"start: {x[0]:.3f}", x, sep=", ")
    return x[0] * x[1]


@program
def loops_over_mixed_parameters(x):
    parameters = {"weights": x[:, None] * x, "bias": x, "gain": x[0]}
    result = sum(np.sum(p**2) for p in parameters.values())
    for name, value in parameters.items():
        if name == "gain":
            break
        for i, part in enumerate((value, x[1])):
            result += i * np.sum(part * parameters[name])
    return result + sum(map(DECAY, x))


@program
def optional_value(x):
    best = None
    for v in x:
        if best is None or v * v > best:
            best = v * v
    return best * np.sin(best) * np.sum(x * best)


@program
def chosen_function(x):
    result = x[0]
    for step in (np.sin, math.cos, DECAY):
        result = step(result)
    return result


@program
def ignored_floating_point_errors(x):
    with np.errstate(divide="ignore"):
        y = np.log(x)
    return np.sum(y)


def line(t, slope, intercept):
    return slope * t + intercept


@program
def array_spread_over_parameters(x):
    return np.sum(line(TABLE, *x[:2]) ** 2) * line(*x[1:])


@program
def sum_started_as_a_number(x):
    force, kept = 0, [x]
    for i in range(4):
        if x[i] > 0.5:
            force += x * x[i]
            kept.append(force)
    return np.sum(force * kept[1]) + np.sum(sum([x**k for k in range(3)]))


@program
def lists_started_with_integers(x):
    squares, products, grid = [0] * 4, [1], [[0.0] * 2 for _ in range(2)]
    for i in range(4):
        squares[i] = grid[i // 2][i % 2] = x[i] ** 2
        products.append(products[-1] * x[i])
    squares.extend([x[0], x[1]])
    squares = squares[1:] + squares[:2]
    squares.insert(1, x[2])
    return squares[0] * squares[3] * grid[1][0] + sorted(squares)[2] * products[-1]


@program
def tables(x):
    result = sum(MASS_BY_NUMBER[int(z)] * x[0] for z in np.array([1, 8, 1])) * MASS_BY_NUMBER[8]
    for i, atom in enumerate("HOH"):
        result += MASS_BY_NAME[atom] * x[i] ** 2
    for i, j in EDGES:
        result += (x[i] - x[j]) ** 2 * (j in {3, 4})
    for edge in EDGES:
        result += (x[:, None] * x)[edge] * (edge in EDGES[1:])
    LOG.info("result %s", result)
    return result if SCHEME is Scheme.IMPLICIT else open("never compiled")


@program
def iteration_tools(x):
    result = functools.reduce(lambda a, b: a * b + 1, x) * any(v > 1 for v in x)
    for i, j in itertools.product(range(3), repeat=2):
        result += x[i] * x[j]
    for a, b in itertools.combinations(x, 2):
        result += a / b
    return result + sum(a * b for a, b in itertools.pairwise(x))


SOFT = np.vectorize(lambda v: v * v if v > 0.5 else v)
PRODUCT = numba.vectorize(lambda a, b: a * math.sin(b))


@program
def vectorised_functions(x):
    return np.sum(SOFT(x) * PRODUCT(x, x[0]))


@program
def assignment_expression_and_inner_import(x):
    from math import exp

    y = z = x * x
    if (product := y[0] * z[1]) > 5:
        return product
    del y
    return exp(product) * np.sum(z)


def first_row(a):
    for row in a * 2.0:
        return row


@program
def views_outlive_their_variables(x):
    result, kept = 0.0, x[:2]
    for i in range(3):
        for row in x[:, None] * np.sin(x + i):
            scratch = np.cos(x) + 7.0
            result += row[1] * kept[0] * scratch[0]
            kept = row[1:]
            break
        pair = (x * result, kept)
        other = np.exp(x) * 3.0
        result += pair[0][1] * pair[1][0] + other[0] * first_row(x[:, None] * other)[2]
    return result


@program
def records_changed_and_combined(x):
    spring = Spring(x[0])._replace(rest=x[1]) + Spring(x[2])
    return spring.energy(x[3]) * replace(Body(1.0, x), mass=x[0]).kinetic


@program
def lists_of_mixed_values(x):
    steps = [lambda v: v * v, lambda v: v * x[1], np.sin]
    return sum(step(x[0]) for step in steps) + sum(np.sum(part**2) for part in [x[:2], x[:2, None] * x])


@program
def integers_that_python_makes_floats(x):
    return sum(x[k] * 2**-k for k in range(3)) + x[0] * 10**20 * 10**50 / 1e70


@program
def comprehension_variable_is_its_own(x):
    v = x[3]
    with np.errstate(all="ignore"):
        squares = [v * v for v in x if v > 0.5]
    nested = [sum(v * w for w in x) for v in squares]
    return v * squares[1] * nested[0]


@pytest.mark.parametrize("function", program, ids=lambda function: function.__name__)
def test_program(function):
    assert_matches_python(function, np.array([0.3, 0.8, 1.1, 0.6]))


def test_function_without_source():
    namespace = {"np": np}
    exec("def f(x):\n    return np.sum(np.exp(x) * sum(v for v in x))", namespace)
    assert_matches_python(namespace["f"], np.array([0.3, 0.8]))


@pytest.mark.parametrize(
    "function", [MODEL, MODEL.__call__, PARTIAL, jitted], ids=["object", "method", "partial", "njit"]
)
def test_callable(function):
    assert_matches_python(function, np.array([0.3, 0.8, 1.1, 0.6]))


def test_stock_numba_still_works():
    assert_matches_python(existing_njit, np.array([0.3, 0.8]))
    fresh = numba.njit(lambda a: np.sum(a[1:] ** 2) + a.copy().max())
    assert fresh(np.array([1.0, 2.0, 3.0])) == 16.0
