"""`Report.grad`: the gradient that was examined, compiled for speed when it is first called."""

from collections.abc import Callable, Sequence
from typing import Any

from ..analysis.ports import is_part
from ..frontends.structure import flatten
from .arguments import function_name


def compiled_gradient(
    function: Any, parameters: Sequence[str], wrt: Sequence[str], strong_zero: bool
) -> Callable[..., Any]:
    """It returns the gradient by the one name in `wrt`, or a tuple with one for each."""
    wholes = [next(whole for whole in parameters if is_part(name, whole)) for name in wrt]
    argnums = tuple(dict.fromkeys(map(parameters.index, wholes)))
    compiled: list[Callable[..., Any]] = []

    def gradient(*args: Any, **kwargs: Any) -> Any:
        if not compiled:
            # `modes` is built on this package, so it cannot be imported sooner.
            from ..modes import grad

            compiled.append(grad(function, argnums, allow_int=True, strong_zero=strong_zero))
        found = dict(zip(argnums, compiled[0](*args, **kwargs), strict=True))
        parts = [_part(found[parameters.index(whole)], whole, name) for whole, name in zip(wholes, wrt, strict=True)]
        return parts[0] if len(parts) == 1 else tuple(parts)

    gradient.__name__ = gradient.__qualname__ = f"grad({function_name(function)})"
    return gradient


def _part(value: Any, path: str, wanted: str) -> Any:
    """The piece called `wanted`, such as `params.rate`, of the value called `path`."""
    if path == wanted:
        return value
    if isinstance(value, dict):
        pieces = {f"{path}[{key!r}]": piece for key, piece in value.items()}
    elif keys := flatten(value, []).keys:
        pieces = {f"{path}.{key}": getattr(value, key) for key in keys}
    else:
        pieces = {f"{path}[{index}]": piece for index, piece in enumerate(value)}
    return next(_part(piece, name, wanted) for name, piece in pieces.items() if is_part(wanted, name))
