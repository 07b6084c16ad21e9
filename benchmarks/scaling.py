"""What ten times the data, the steps or the program costs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from measuring import best_seconds, load, our_bytes, run_cell, seconds

import jupyter_addebug as ad

_HELPER = """
def helper{number}(x, scale):
    total = 0.0
    for value in x:
        total += np.sin(value * scale + {number})
    return 0.1 * total
"""


def _chain(length: int) -> Callable[..., Any]:
    helpers = "".join(_HELPER.format(number=number) for number in range(length))
    calls = "".join(f"    scale = helper{number}(x, scale)\n" for number in range(length))
    return run_cell(f"import numpy as np\n{helpers}\ndef chain(x):\n    scale = 1.0\n{calls}    return scale\n")[
        "chain"
    ]


def growth() -> Iterator[tuple[str, float, float]]:
    """Each case, with the factors by which time and memory grow."""
    larger: dict[str, tuple[str, Callable[..., tuple[Any, ...]]]] = {
        "lse": ("data", lambda x: (np.tile(x, 10),)),
        "gmm": ("data", lambda params, points: (params, np.tile(points, (10, 1)))),
        "ode": ("steps", lambda rates, steps: (rates, 10 * steps)),
        "heat": ("steps", lambda conductivity, start, steps: (conductivity, start, 10 * steps)),
    }
    for name, (what, enlarge) in larger.items():
        function, args = load(name)
        small, large = (best_seconds(partial(ad.grad(function), *given)) for given in (args, enlarge(*args)))
        yield f"{what}, {name}", large / small, our_bytes(function, enlarge(*args))[1] / our_bytes(function, args)[1]
    x = np.linspace(0.0, 1.0, 1000)
    small, large = (min(seconds(partial(ad.grad(_chain(length)), x)) for _ in range(2)) for length in (10, 100))
    yield (
        "program, first gradient of 10 and 100 functions",
        large / small,
        our_bytes(_chain(100), [x])[1] / our_bytes(_chain(10), [x])[1],
    )
