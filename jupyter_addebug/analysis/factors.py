"""What an index is known to be a multiple of."""

from math import gcd

from ..ir.flow import closure
from ..ir.model import Instruction, Value, integer_of

_SUMS = frozenset(["add", "sub", "phi", "select", "sext", "zext", "freeze"])


def known_factor(index: Value, distances: list[tuple[Value, Value]] | None = None, depth: int = 3) -> int:
    """A number that divides the index; 0 if the index is 0.

    Given `distances`, each term that is the difference of two pointers is put there and otherwise left out.
    """
    factor = 0
    for term in closure([index], _terms):
        if (ends := _pointer_difference(term)) and distances is not None:
            distances.append(ends)
        elif not _terms(term):
            factor = gcd(factor, _factor_of_term(term, depth))
    return factor


def _terms(value: Value) -> list[Value]:
    if not isinstance(value, Instruction) or value.opcode not in _SUMS or _pointer_difference(value):
        return []
    return value.operands[value.opcode == "select" :]


def _pointer_difference(value: Value) -> tuple[Value, Value] | None:
    operands = value.operands if isinstance(value, Instruction) and value.opcode == "sub" else []
    ends = [end.operands[0] for end in operands if isinstance(end, Instruction) and end.opcode == "ptrtoint"]
    return (ends[0], ends[1]) if len(ends) == 2 else None


def _factor_of_term(term: Value, depth: int) -> int:
    if (number := integer_of(term)) is not None:
        return abs(number)
    if not isinstance(term, Instruction) or not depth or term.opcode not in ("mul", "shl", "and"):
        return 1
    left, right = term.operands
    if term.opcode == "and":
        mask = integer_of(right) or 1
        return mask & -mask
    factor = known_factor(left, depth=depth - 1)
    return factor * known_factor(right, depth=depth - 1) if term.opcode == "mul" else factor << (integer_of(right) or 0)
