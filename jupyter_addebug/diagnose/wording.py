"""Instructions and values in the words of someone who has never read IR."""

import math

from ..findings.spans import Span
from ..findings.symbols import readable_name
from ..ir.flow import Loop
from ..ir.model import Instruction, Value
from ..rules.calls import CallKind, call_kind
from ..rules.maths import operation
from .locator import Locator

_OPERATIONS = {
    "fadd": "an addition",
    "fsub": "a subtraction",
    "fmul": "a multiplication",
    "fdiv": "a division",
    "frem": "a remainder",
    "fneg": "a negation",
    "fmuladd": "a multiplication and addition",
    "fabs": "`abs`",
    "pow": "a power",
    "powi": "a power",
    **dict.fromkeys(["maxnum", "maximum", "maximumnum"], "a maximum"),
    **dict.fromkeys(["minnum", "minimum", "minimumnum"], "a minimum"),
    **dict.fromkeys(["rint", "nearbyint", "round", "roundeven"], "a rounding"),
    **dict.fromkeys(["fptosi", "fptoui", "fptosi.sat", "fptoui.sat"], "a conversion to an integer"),
    **dict.fromkeys(["sitofp", "uitofp"], "a conversion from an integer"),
    **dict.fromkeys(["fpext", "fptrunc"], "a change of precision"),
    **dict.fromkeys(["fcmp", "icmp"], "a comparison"),
    **dict.fromkeys(["br", "switch"], "a branch"),
    "select": "a choice between two values",
    "phi": "the joining of branches or of a loop's turns",
    "load": "a read from memory",
    "store": "a write to memory",
    "getelementptr": "an index",
    "alloca": "a local variable",
    "ret": "a return",
}
_CALLS = {
    CallKind.ALLOCATE: "a new array",
    CallKind.COPY: "a copy",
    CallKind.FILL: "a fill",
    CallKind.GEMM: "a matrix product",
    CallKind.REDIRECT: "a custom rule or `stop_gradient`",
    CallKind.ON_REVERSE: "a custom rule",
    CallKind.INTEGER: "integer arithmetic",
}


def operation_phrase(instruction: Instruction, locator: Locator) -> str:
    """Such as "a division", "`sqrt`" or "a call to `distance`"."""
    if name := operation(instruction):
        return _OPERATIONS.get(name, f"`{name}`")
    if instruction.is_call:
        callee = instruction.callee
        name = f"`{readable_name(locator.name(callee))}`" if callee else "a function pointer"
        return _CALLS.get(call_kind(instruction), f"a call to {name}")
    if instruction.opcode in ("bitcast", "freeze"):
        is_copy = instruction.type == instruction.operands[0].type
        return "a copy" if is_copy else "a reinterpretation of bits"
    return _OPERATIONS.get(instruction.opcode, "integer arithmetic" if instruction.type.is_int else "an operation")


def step_phrase(instruction: Instruction, locator: Locator) -> str:
    """The library function that the user called, if the instruction is inside one; otherwise the operation."""
    name = locator.library_function(instruction)
    return (
        f"`{name}`"
        if name and name.isidentifier() and name[0] != "_"
        else operation_phrase(instruction.origin, locator)
    )


def number_text(number: float) -> str:
    return "NaN" if math.isnan(number) else f"{number + 0.0:.6g}"


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def is_array_loop(loop: Loop, locator: Locator) -> bool:
    """Whether it belongs to an array operation, and is not one that the user wrote."""
    return loop.header.name.startswith("each") or bool(locator.library_function(loop.header.terminator))


def loop_span(loop: Loop, locator: Locator) -> Span | None:
    """Its first line. A loop's test may have been moved to its end."""
    own = locator.local_frames(loop.header.terminator)[:1]
    spans = [frames[0].span for block in loop.blocks if (frames := locator.local_frames(block.terminator))]
    return min(filter(None, spans), key=lambda span: span.line) if own and own[0].span else None


def variable_name(value: Value, locator: Locator) -> str | None:
    """The user's variable that the value is, or is part of."""
    name = value.name.partition(".")[0]
    if not isinstance(value, Instruction):
        return name if name and not name.isdigit() else None
    info = locator.program.functions.get(value.block.function.origin.name)
    return name if info and name in info.variable_types else None
