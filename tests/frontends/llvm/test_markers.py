"""Enzyme's registered derivatives and inactive markers."""

import numpy as np
import pytest
from support.native_programs import findings, marked_line, run_main, source

import jupyter_addebug as ad

# The function is built from bits, so only its rules can give it a derivative.
SCALAR = """
#include <string.h>
typedef struct { void *tape; double value; } Taped;
typedef struct { double dx, dk; } Pair;
double twice(double x, double k) { long b; memcpy(&b, &x, 8); b += 1L << 52; memcpy(&x, &b, 8); return x * k; }
Taped augment(double x, double k) { return (Taped){(void *)2, twice(x, k)}; }
Pair gradient(double x, double k, double seed, void *tape) { return (Pair){SLOPE * k * seed, (long)tape * x * seed}; }
double tangent(double x, double dx, double k, double dk) { return SLOPE * k * dx + 2 * x * dk; }
void *__enzyme_register_gradient_twice[] = {twice, augment, gradient};
void *__enzyme_register_derivative_twice[] = {twice, tangent};
double f(double x) { return twice(x * x, x) + twice(1, 2); }
"""
ARRAYS = """
void squares(const double *x, double *y, int n) { for (int i = 0; i < n; i++) y[i] = (float)(long)(x[i] * x[i]); }
void *augment(const double *x, double *dx, double *y, double *dy, int n) { squares(x, y, n); return 0; }
void gradient(const double *x, double *dx, double *y, double *dy, int n, void *tape) {
  for (int i = 0; i < n; i++) dx[i] += 2 * x[i] * dy[i], dy[i] = 0;
}
void tangent(const double *x, double *dx, double *y, double *dy, int n) {
  squares(x, y, n);
  for (int i = 0; i < n; i++) dy[i] = 2 * x[i] * dx[i];
}
void *__enzyme_register_gradient_squares[] = {squares, augment, gradient};
void *__enzyme_register_derivative_squares[] = {squares, tangent};
double f(const double *x) {
  double y[2], fixed[2] = {1, 2}, z[2];
  squares(x, y, 2), squares(fixed, z, 2);
  return y[0] * y[1] * z[1];
}
"""


def test_rules_on_scalars():
    f = source(SCALAR, defines=("SLOPE=2",))
    assert ad.value_and_grad(f)(3.0) == (58, 54)
    assert ad.jvp(f, (3.0,), (1.0,)) == (58, 54)


def test_rules_on_arrays():
    f, x = source(ARRAYS), np.array([2.0, 3.0])
    assert ad.grad(f)(x).tolist() == [144, 96]
    assert ad.jvp(f, (x,), (np.array([1.0, 10.0]),)) == (144, 1104)


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_a_wrong_rule_is_blamed(mode):
    assert findings(ad.debug(source(SCALAR, defines=("SLOPE=2",)), 1.2, mode=mode)) == []
    report = ad.debug(source(SCALAR, defines=("SLOPE=3",)), 1.2, mode=mode)
    rule = "seed}; }" if mode == "reverse" else "dk; }"
    assert findings(report) == [("wrong-gradient", marked_line(SCALAR, rule))]


def test_a_rule_with_the_wrong_parameters():
    text = SCALAR.replace("double seed, void *tape", "int seed, void *tape")
    report = ad.debug(source(text, defines=("SLOPE=2",)), 1.2)
    assert findings(report) == [("rule-mismatch", marked_line(text, "seed}; }"))]


def test_rules_inside_a_call_to_enzyme():
    main = 'int main() { double x[] = {2, 3}, d[] = {0, 0}; __enzyme_autodiff(f, x, d); printf("%g %g", *d, d[1]); }'
    assert run_main(ARRAYS + main)[1] == [144, 96]


@pytest.mark.parametrize(
    "marked",
    [
        "double g(double x) { return x * x; }\nvoid *__enzyme_inactive_fn = (void *)g;",
        "__attribute__((enzyme_inactive)) double g(double x) { return x * x; }",
        "typedef struct { double a, b; } Two;\nTwo two(double x) { return (Two){x, x}; }\n"
        "void *__enzyme_inactive_fn = two;\ndouble g(double x) { return two(x).a * two(x).b; }",
        "double kept;\nvoid *__enzyme_inactive_global = &kept;\ndouble g(double x) { kept = x * x; return kept; }",
    ],
)
def test_inactive_markers(marked):
    assert ad.value_and_grad(source(marked + "\ndouble f(double x) { return x * g(x); }"))(3.0) == (27, 9)
