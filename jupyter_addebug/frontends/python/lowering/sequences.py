"""Built-in functions of tuples, ranges and dicts that stock Numba lacks."""

from typing import Any

from llvmlite import ir
from numba.core import types

from ...program import Failure
from ..guards import have_one_length, require
from ..natives import Native, native
from ..value_types import Fields, is_mixed, tuple_of
from .builder import Builder
from .objects import compound, frozen
from .units import raise_if


def _pairs(*rows: types.BaseTuple) -> Native:
    result = tuple_of(map(tuple_of, zip(*(row.types for row in rows), strict=False)))

    def emit(context: Any, builder: Builder, *values: ir.Value) -> ir.Value:
        items = zip(*map(builder.members, values), strict=False)
        pairs = [builder.aggregate(context.get_value_type(ty), item) for ty, item in zip(result, items, strict=True)]
        return compound(result, context, builder, pairs)

    return Native(result, emit)


@native(zip)
def _zip(*rows: types.Type) -> Native | None:
    return _pairs(*rows) if all(isinstance(row, types.BaseTuple) for row in rows) and any(map(is_mixed, rows)) else None


@native(enumerate)
def _enumerate(row: types.Type) -> Native | None:
    if isinstance(row, types.StringLiteral):
        return frozen(tuple(enumerate(row.literal_value)))
    if not is_mixed(row):
        return None
    numbers = frozen(tuple(range(len(row))))
    pairs = _pairs(numbers.result, row)
    return Native(pairs.result, lambda c, builder, value: pairs.emit(c, builder, numbers.emit(c, builder), value))


@native(iter)
def _iterator(source: types.Type) -> Native | None:
    """A loop over a mixed tuple is unrolled, so the tuple is its own iterator."""
    if isinstance(source, Fields) and source.cls is dict:
        return frozen(source.keys)
    if isinstance(source, types.StringLiteral) and is_mixed((letters := frozen(tuple(source.literal_value))).result):
        return letters
    if not is_mixed(source):
        return None
    return Native(source, lambda context, builder, value: compound(source, context, builder, builder.members(value)))


@native(have_one_length)
def _have_one_length(*sequences: types.Type) -> Native:
    def emit(context: Any, builder: Builder, *values: ir.Value) -> ir.Value:
        sized = [item for item in zip(sequences, values, strict=True) if not isinstance(item[0], types.IteratorType)]
        lengths = [context.call(builder, len, item)[1] for item in sized]
        return builder.all_of([builder.icmp_signed("==", length, lengths[0]) for length in lengths[1:]])

    return Native(types.boolean, emit)


@native(require)
def _require(holds: types.Type, exception: types.ExceptionClass, message: types.StringLiteral) -> Native:
    def emit(context: Any, builder: Builder, value: ir.Value, *_: ir.Value) -> ir.Value:
        if holds != types.literal(True):
            raise_if(builder, builder.not_(value), Failure(exception.exc_class, message.literal_value))
        return context.get_dummy_value()

    return Native(types.none, emit)
