"""One function's LLVM IR, with what the linker needs to know about it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from llvmlite import ir

from ....findings.spans import Span
from ....ir import intrinsics
from ...program import Failure
from .builder import I64, VOID, Builder

# The linker turns a branch on a value of this name into no branch when indices are not to be checked.
BOUNDS_CHECK = "out.of.bounds"

# Numbered for the life of the process, because units are cached.
_failure_numbers: dict[Failure, int] = {}


@dataclass
class Unit:
    text: str = ""
    # By symbol: each specialisation that is called, and where it is first called.
    calls: dict[str, tuple[Any, Span | None]] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)
    # By symbol: each frozen array, and the user's name for it.
    arrays: dict[str, tuple[str, np.ndarray]] = field(default_factory=dict)
    # Where each declared function is first called.
    externals: dict[str, Span | None] = field(default_factory=dict)
    variable_types: dict[str, str] = field(default_factory=dict)


class UnitModule(ir.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unit = Unit()
        # The user's line that is being lowered.
        self.span: Span | None = None

    def add_global(self, globalvalue: Any) -> None:
        super().add_global(globalvalue)
        if isinstance(globalvalue, ir.Function):
            self.unit.externals[globalvalue.name] = self.span


def emit_raise(builder: Builder, failure: Failure, first: Any = None, second: Any = None) -> None:
    """Ends the block."""
    number = _failure_numbers.setdefault(failure, len(_failure_numbers))
    builder.module.unit.failures[number] = failure
    numbers = [I64(0) if value is None else value for value in (first, second)]
    call = Builder.call_named(builder, intrinsics.RAISE, VOID, [I64(number), *numbers])
    call.callee.attributes.add("noreturn")
    call.callee.attributes.add("cold")
    builder.unreachable()


def raise_if(builder: Builder, condition: ir.Value, failure: Failure, first: Any = None, second: Any = None) -> None:
    fails, holds = builder.append_basic_block("raise"), builder.append_basic_block("checked")
    builder.cbranch(condition, fails, holds)
    builder.position_at_end(fails)
    emit_raise(builder, failure, first, second)
    builder.position_at_end(holds)
