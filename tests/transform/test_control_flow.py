import numpy as np
import pytest
from support.ir_programs import IRFunction

IRREDUCIBLE = """declare double @sin(double)
define double @f(double %x, i64 %n) {
entry:
  %odd = trunc i64 %n to i1
  br i1 %odd, label %left, label %right
left:
  %a = phi double [ %x, %entry ], [ %b.next, %right ]
  %i = phi i64 [ 0, %entry ], [ %j.next, %right ]
  %a.next = call double @sin(double %a)
  %i.next = add i64 %i, 1
  %left.ends = icmp sge i64 %i.next, %n
  br i1 %left.ends, label %end, label %right
right:
  %b = phi double [ %x, %entry ], [ %a.next, %left ]
  %j = phi i64 [ 0, %entry ], [ %i.next, %left ]
  %b.next = fmul double %b, %x
  %j.next = add i64 %j, 2
  %right.ends = icmp sge i64 %j.next, %n
  br i1 %right.ends, label %end, label %left
end:
  %r = phi double [ %a.next, %left ], [ %b.next, %right ]
  ret double %r
}"""

SWITCH_WITH_SEVERAL_LATCHES_AND_EXITS = """define double @f(double %x, i64 %n) {
entry:
  br label %head
head:
  %a = phi double [ %x, %entry ], [ %square, %first ], [ %scaled, %second ], [ %a, %head ], [ %a, %head ]
  %i = phi i64 [ %n, %entry ], [ %next, %first ], [ %next, %second ], [ %next, %head ], [ %next, %head ]
  %next = add i64 %i, 1
  switch i64 %i, label %out [ i64 0, label %first  i64 1, label %head  i64 2, label %second  i64 3, label %first
    i64 4, label %head  i64 5, label %second ]
first:
  %square = fmul double %a, %a
  br label %head
second:
  %scaled = fdiv double %x, %a
  %is.large = fcmp ogt double %scaled, 1.5
  br i1 %is.large, label %early, label %head
early:
  ret double %scaled
out:
  %r = fmul double %a, %x
  ret double %r
}"""

VECTORS_AND_STRUCTS = """declare double @llvm.vector.reduce.fmul.v2f64(double, <2 x double>)
declare <2 x double> @llvm.exp.v2f64(<2 x double>)
define { i32, <2 x double> } @pair(<2 x double> %v) {
  %swapped = shufflevector <2 x double> %v, <2 x double> <double 3.0, double 4.0>, <2 x i32> <i32 1, i32 2>
  %grown = call <2 x double> @llvm.exp.v2f64(<2 x double> %v)
  %sum = fadd <2 x double> %swapped, %grown
  %r = insertvalue { i32, <2 x double> } { i32 1, <2 x double> poison }, <2 x double> %sum, 1
  ret { i32, <2 x double> } %r
}
define double @f(ptr %x, i64 %lane) {
  %v = load <2 x double>, ptr %x, align 8
  %both = call { i32, <2 x double> } @pair(<2 x double> %v)
  %w = extractvalue { i32, <2 x double> } %both, 1
  %one = extractelement <2 x double> %w, i64 %lane
  %r = call double @llvm.vector.reduce.fmul.v2f64(double %one, <2 x double> %w)
  ret double %r
}"""

GLOBALS_AND_FUNCTION_POINTERS = """@scratch = global [2 x double] [double 2.0, double 0.0]
@second = global ptr getelementptr (i8, ptr @scratch, i64 8)
@table = global [2 x ptr] [ptr @save, ptr @save_square]
define void @save(double %x) {
  %place = load ptr, ptr @second
  store double %x, ptr %place
  ret void
}
define void @save_square(double %x) {
  %square = fmul double %x, %x
  store double %square, ptr getelementptr (i8, ptr @scratch, i64 8)
  ret void
}
define double @f(double %x, i64 %which) {
  %entry = getelementptr ptr, ptr @table, i64 %which
  %function = load ptr, ptr %entry
  call void %function(double %x)
  %factor = load double, ptr @scratch
  %saved = load double, ptr getelementptr (i8, ptr @scratch, i64 8)
  %r = fmul double %factor, %saved
  ret double %r
}"""


@pytest.mark.parametrize("for_speed", [False, True])
@pytest.mark.parametrize(
    ("text", "points"),
    [
        (IRREDUCIBLE, [(0.8, n) for n in range(8)]),
        (SWITCH_WITH_SEVERAL_LATCHES_AND_EXITS, [(x, n) for x in (0.5, 1.1) for n in range(7)]),
        (VECTORS_AND_STRUCTS, [(np.array([0.3, 0.6]), lane) for lane in (0, 1)]),
        (GLOBALS_AND_FUNCTION_POINTERS, [(1.5, 0), (1.5, 1)]),
    ],
    ids=["irreducible", "switch", "vectors", "globals"],
)
def test_any_shape_of_ir(text, points, for_speed):
    function = IRFunction(text, *points[0], for_speed=for_speed)
    for function.args in points:
        function.check()
