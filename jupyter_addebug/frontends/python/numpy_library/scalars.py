"""Operations on single numbers that Python has no spelling for."""

from typing import Any

from numba.core import types

from ....ir import intrinsics
from ..library_tools import Native
from ..lowering.builder import I32, Builder
from .definitions import primitive, unchanged
from .kinds import dtype_of, is_complex


@primitive
def with_slope_of(value: Any, carrier: Any) -> Any:
    """`value`, with the derivatives of `carrier`."""
    if not isinstance(value, types.Float):
        return unchanged(value)

    def emit(context: Any, builder: Builder, number: Any, other: Any) -> Any:
        arguments = [number, context.cast(builder, other, carrier, value), I32(intrinsics.EVERY_LEVEL)]
        return builder.call_named(f"{intrinsics.REDIRECT}.f{value.bitwidth}", number.type, arguments)

    return Native(value, emit)


@primitive
def select(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """A choice between two numbers with no branch, so that a loop round it can be vectorised."""
    result = dtype_of(types.Tuple((chosen, otherwise)))

    def emit(context: Any, builder: Builder, *values: Any) -> Any:
        kinds = zip(values, (condition, chosen, otherwise), (types.boolean, result, result), strict=True)
        return builder.select(*(context.cast(builder, *kind) for kind in kinds))

    return Native(result, emit)


def conjugate(value: Any) -> Any:
    return value.conjugate() if is_complex(value) else value
