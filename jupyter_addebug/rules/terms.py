"""The little language in which derivative rules are written."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Term:
    """`operator` is an LLVM opcode or predicate, "select", "call" or one of the leaves below."""

    operator: str
    operands: tuple["Term", ...] = ()
    # An operand's position, a number, or a function's name.
    detail: int | float | str = 0

    def _with(self, operator: str, *operands: "Term | float") -> "Term":
        return Term(operator, tuple(term(operand) for operand in operands))

    def __add__(self, other: "Term | float") -> "Term":
        return self._with("fadd", self, other)

    def __radd__(self, other: float) -> "Term":
        return self._with("fadd", other, self)

    def __sub__(self, other: "Term | float") -> "Term":
        return self._with("fsub", self, other)

    def __rsub__(self, other: float) -> "Term":
        return self._with("fsub", other, self)

    def __mul__(self, other: "Term | float") -> "Term":
        return self._with("fmul", self, other)

    def __rmul__(self, other: float) -> "Term":
        return self._with("fmul", other, self)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self._with("fdiv", self, other)

    def __rtruediv__(self, other: float) -> "Term":
        return self._with("fdiv", other, self)

    def __neg__(self) -> "Term":
        return self._with("fneg", self)

    def __ge__(self, other: "Term | float") -> "Term":
        return self._with("oge", self, other)

    def equals(self, other: "Term | float") -> "Term":
        return self._with("oeq", self, other)

    def walk(self) -> Iterator["Term"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def has_seed(self) -> bool:
        return any(part is D for part in self.walk())


def term(value: Term | float) -> Term:
    return value if isinstance(value, Term) else Term("number", detail=value)


def where(condition: Term, chosen: Term | float, other: Term | float) -> Term:
    return Term("select", (condition, term(chosen), term(other)))


def call(function: str, *arguments: Term | float) -> Term:
    return Term("call", tuple(map(term, arguments)), function)


# The operation's operands and its result.
X, Y = Term("operand", detail=0), Term("operand", detail=1)
R = Term("result")
# The incoming derivative: an operand's tangent in forward mode, the result's adjoint in reverse mode.
D = Term("seed")
