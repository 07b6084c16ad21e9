import re

import pytest

from jupyter_addebug.ir import llvm
from jupyter_addebug.ir.flow import Flow
from jupyter_addebug.ir.lexer import ParseError
from jupyter_addebug.ir.parser import parse_instruction, parse_module
from jupyter_addebug.ir.printer import print_module

MODULE = r"""
%"struct.a b" = type <{ i8, double, [2 x float] }>
@text = private constant [4 x i8] c"a;\22\00", align 1
@nested = global { ptr, <2 x i32> } { ptr getelementptr inbounds (i8, ptr @text, i64 1), <2 x i32> splat (i32 7) }
declare i32 @printf(ptr noundef, ...)
declare i32 @personality(...)

define fastcc double @"odd\01name"(ptr byval(%"struct.a b") align 8 %0, i32 signext %n) personality ptr @personality {
  %2 = getelementptr inbounds %"struct.a b", ptr %0, i64 0, i32 1
  %3 = load atomic double, ptr %2 seq_cst, align 8
  %old = atomicrmw fadd ptr %2, double -1.5e+00 monotonic, align 8
  %4 = invoke i32 (ptr, ...) @printf(ptr @text, double %3) to label %outer unwind label %caught
outer:
  %i = phi i32 [ 0, %1 ], [ %next, %inner ]
  br label %inner
inner:
  %next = add nuw nsw i32 %i, 1
  switch i32 %next, label %done [
    i32 1, label %outer
    i32 2, label %inner
  ]
done:
  %r = tail call fast double asm "nop", "=x,x"(double 0x7FF0000000000000)
  ret double %r
caught:
  %pad = landingpad { ptr, i32 } cleanup catch ptr null
  resume { ptr, i32 } %pad
}
"""


def canonical(text):
    return re.sub(r"(?m) *; preds.*", "", str(llvm.parse(text)))


def test_printing_what_was_parsed_gives_the_same_module():
    text = canonical(MODULE)
    ours = canonical(print_module(parse_module(text)).text)
    assert sorted(ours.splitlines()) == sorted(text.splitlines())


def test_layout_of_a_packed_struct():
    packed = parse_module(canonical(MODULE)).named_types['%"struct.a b"']
    assert (packed.size, [leaf.offset for leaf in packed.leaves]) == (17, [0, 1, 9, 13])


def test_loops_are_found_with_their_nesting():
    outer, inner = Flow(parse_module(canonical(MODULE)).definitions[0]).loops
    assert (outer.header.name, inner.header.name, inner.parent) == ("outer", "inner", outer)
    assert {target.name for _, target in inner.exits} == {"outer", "done"}


def test_a_strict_parse_names_the_bad_line():
    with pytest.raises(ParseError, match="line 2"):
        parse_module("define void @f() {\n  %x = frobnicate i32 1\n}")


def test_a_line_that_is_cut_keeps_what_it_has():
    call = parse_instruction("%7 = call {} addrspace(10)* @ijl_box({} addrspace(10)* nonnull %5, i64")
    assert (call.callee_name, call.type.is_pointer, [value.name for value in call.arguments]) == (
        "ijl_box",
        True,
        ["5"],
    )
