"""What a transform can be asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..ir.builder import Builder
from ..ir.editing import FunctionCopy
from ..ir.model import Instruction, Value

if TYPE_CHECKING:
    from .tape import Record

Fetch = Callable[[Value], Value]


class Probes:
    """Places where tracing adds code to a derivative. Instructions are those of the analysed module."""

    # Check the tape's size on every turn of a loop, so that it stops exactly where it overflows.
    checks_every_turn = False

    def before(self, builder: Builder, instruction: Instruction, copy: FunctionCopy) -> None:
        """Just before the primal instruction, unless it is a phi."""

    def after(self, builder: Builder, instruction: Instruction, copy: FunctionCopy) -> None:
        """Just after the primal instruction, unless it is a phi or ends its block."""

    def pushed(self, builder: Builder, record: "Record") -> None:
        """Where the forward pass writes a record to the tape."""

    def needs(self, instruction: Instruction) -> list[Value]:
        """The primal values that the next two want to fetch in the reverse pass."""
        return []

    def adjoint(self, builder: Builder, instruction: Instruction, adjoint: Value, fetch: Fetch) -> Value:
        """The adjoint of an active instruction's result is complete. Returns the adjoint to go on with."""
        return adjoint

    def contribution(
        self, builder: Builder, instruction: Instruction, position: int, seed: Value, result: Value, fetch: Fetch
    ) -> Value:
        """A rule has turned `seed` into `result` for the operand at `position`. Returns the result to go on with."""
        return result

    def tangent(self, builder: Builder, instruction: Instruction, tangent: Value, fetch: Fetch) -> Value:
        """Forward mode has computed an active instruction's tangent. Returns the tangent to go on with."""
        return tangent


@dataclass(frozen=True)
class Options:
    # The distance from any address in the workspace to the address of its adjoint.
    shadow_offset: int
    strong_zero: bool = False
    # Without the result's value, LLVM drops the arithmetic that only it needs.
    keeps_result: bool = True
    probes: Probes = field(default_factory=Probes)
