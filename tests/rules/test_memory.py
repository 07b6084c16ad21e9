import itertools

import numpy as np
import pytest
from support.ir_programs import IRFunction

RNG = np.random.default_rng(0)


def weighted_sum(pointer, count, type="double"):
    """IR that leaves in %total a nonlinear sum over the array."""
    lines = [f"%t0 = fadd {type} 0.0, 0.0"]
    for i in range(count):
        lines += [
            f"%p{i} = getelementptr {type}, ptr {pointer}, i64 {i}",
            f"%v{i} = load {type}, ptr %p{i}",
            f"%w{i} = fadd {type} %v{i}, {i}.0",
            f"%s{i} = fmul {type} %w{i}, %v{i}",
            f"%t{i + 1} = fadd {type} %t{i}, %s{i}",
        ]
    return "\n  ".join(lines).replace(f"%t{count} =", "%total =")


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 1, 2), (1, 3, 2), (2, 3, 4), (2, 3, 1)])
@pytest.mark.parametrize("type", ["double", "float"])
def test_matrix_product_in_every_layout_even_if_an_operand_is_overwritten(shape, type):
    (m, n, k), suffix, dtype = shape, *(("f64", np.float64) if type == "double" else ("f32", np.float32))
    text = f"""declare void @addebug.gemm.{suffix}(i64, i64, i64, ptr, i1, ptr, i1, ptr)
define {type} @f(ptr %a, ptr %b, ptr %c, i64 %flags) {{
  %a.t = trunc i64 %flags to i1
  %b.t = icmp sgt i64 %flags, 1
  call void @addebug.gemm.{suffix}(i64 {m}, i64 {n}, i64 {k}, ptr %a, i1 %a.t, ptr %b, i1 %b.t, ptr %c)
  store {type} 7.0, ptr %a
  {weighted_sum("%c", m * n, type)}
  ret {type} %total
}}"""
    a, b, c = (RNG.uniform(0.5, 1, size).astype(dtype) for size in ((m, k), (k, n), (m, n)))
    function, product = IRFunction(text, a, b, c, 0), (c + a @ b).ravel()
    for b_transposed, a_transposed in itertools.product([0, 1], repeat=2):
        function.args = (a.T if a_transposed else a, b.T if b_transposed else b, c, 2 * b_transposed + a_transposed)
        value = function.value_and_tangent(function.args, [0.0] * 3)[0]
        assert value == pytest.approx(np.sum(product * (product + np.arange(m * n))), rel=1e-5)
        function.check()


@pytest.mark.parametrize(("target", "source"), [(0, 1), (1, 0), (2, 2), (0, 3)])
def test_overlapping_moves(target, source):
    text = f"""declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
define double @f(ptr %x, i64 %size) {{
  %to = getelementptr double, ptr %x, i64 {target}
  %from = getelementptr double, ptr %x, i64 {source}
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  {weighted_sum("%x", 6)}
  ret double %total
}}"""
    IRFunction(text, RNG.normal(size=6), 24).check()


def test_a_fill_ends_the_derivative_of_what_it_covers():
    text = f"""declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define double @f(ptr %x, i64 %size) {{
  call void @llvm.memset.p0.i64(ptr %x, i8 0, i64 %size, i1 false)
  {weighted_sum("%x", 3)}
  ret double %total
}}"""
    function = IRFunction(text, np.array([1.0, 2.0, 3.0]), 16)
    assert function.gradient()[0].tolist() == [0.0, 0.0, 8.0]
    function.check()


@pytest.mark.parametrize("operation", ["and i64 %bits, 9223372036854775807", "xor i64 %bits, -9223372036854775808"])
def test_sign_bit_operations_on_a_float_in_memory(operation):
    text = f"""define void @change(ptr %x) {{
  %bits = load i64, ptr %x
  %changed = {operation}
  store i64 %changed, ptr %x
  ret void
}}
define double @f(ptr %x) {{
  call void @change(ptr %x)
  {weighted_sum("%x", 2)}
  ret double %total
}}"""
    for first in (-1.5, 1.5):
        IRFunction(text, np.array([first, 2.0])).check()


def test_two_floats_moved_as_one_integer():
    text = f"""define void @move(ptr %to, ptr %from) {{
  %pair = load i64, ptr %from, align 4
  store i64 %pair, ptr %to, align 4
  ret void
}}
define float @f(ptr %x) {{
  %to = getelementptr float, ptr %x, i64 2
  call void @move(ptr %to, ptr %x)
  {weighted_sum("%x", 4, "float")}
  ret float %total
}}"""
    IRFunction(text, np.array([1, 2, 3, 4], np.float32)).check()


@pytest.mark.parametrize("call", ["modf", "frexp"])
def test_functions_with_a_second_result(call):
    text = f"""declare double @{call}(double, ptr)
define double @f(double %x) {{
  %other = alloca double
  %part = call double @{call}(double %x, ptr %other)
  %r = fmul double %part, %x
  ret double %r
}}"""
    IRFunction(text, 5.3).check()
