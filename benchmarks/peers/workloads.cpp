// The workloads as someone who uses Enzyme would write them. Each `grad_*` adds the gradient to its second argument.
#include <math.h>
#include <stdlib.h>
#include <string.h>

extern int enzyme_const, enzyme_dup;
template <class... Arguments> void __enzyme_autodiff(void *, Arguments...);

using In = const double *__restrict;
using Out = double *__restrict;

static double *doubles(long count) { return (double *)malloc(count * sizeof(double)); }

static double lse(In x, long n) {
  double top = x[0], total = 0;
  for (long i = 1; i < n; i++) top = x[i] > top ? x[i] : top;
  for (long i = 0; i < n; i++) total += exp(x[i] - top);
  return top + log(total);
}

static double logreg(In w, In features, In labels, long n, long d) {
  double total = 0, ridge = 0;
  for (long i = 0; i < n; i++) {
    double score = 0;
    for (long j = 0; j < d; j++) score += features[i * d + j] * w[j];
    total += log1p(exp(-labels[i] * score));
  }
  for (long j = 0; j < d; j++) ridge += w[j] * w[j];
  return total / n + 0.01 * ridge;
}

static double llsq(In coeffs, long m, long n) {
  double total = 0;
  for (long i = 0; i < n; i++) {
    double t = -1.0 + 2.0 * i / (n - 1), residual = (t > 0) - (t < 0), power = 1;
    for (long j = 0; j < m; j++) {
      residual -= coeffs[j] * power;
      power *= t;
    }
    total += residual * residual;
  }
  return 0.5 * total;
}

static void slope(Out out, In rates, In y, long n) {
  out[0] = rates[0];
  for (long i = 1; i < n; i++) out[i] = rates[i] * y[i - 1];
}

static double ode(In rates, long n, long steps) {
  double h = 2.0 / steps, total = 0;
  Out y = doubles(n), at = doubles(n), k1 = doubles(n), k2 = doubles(n), k3 = doubles(n), k4 = doubles(n);
  for (long i = 0; i < n; i++) y[i] = 0;
  for (long step = 0; step < steps; step++) {
    slope(k1, rates, y, n);
    for (long i = 0; i < n; i++) at[i] = y[i] + 0.5 * h * k1[i];
    slope(k2, rates, at, n);
    for (long i = 0; i < n; i++) at[i] = y[i] + 0.5 * h * k2[i];
    slope(k3, rates, at, n);
    for (long i = 0; i < n; i++) at[i] = y[i] + h * k3[i];
    slope(k4, rates, at, n);
    for (long i = 0; i < n; i++) y[i] += h / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
  }
  for (long i = 0; i < n; i++) total += y[i];
  free(y), free(at), free(k1), free(k2), free(k3), free(k4);
  return total;
}

static double minor_of(In a, long n, long row, long used) {
  if (row == n) return 1;
  double total = 0, sign = 1;
  for (long col = 0; col < n; col++) {
    if (used & (1L << col)) continue;
    total += sign * a[row * n + col] * minor_of(a, n, row + 1, used | (1L << col));
    sign = -sign;
  }
  return total;
}

static double det(In a, long n) { return minor_of(a, n, 0, 0); }

static double mahalanobis(In point, In mean, In diagonal, In lower, long d) {
  double total = 0;
  long at = 0;
  for (long i = 0; i < d; i++) {
    double z = diagonal[i] * (point[i] - mean[i]);
    for (long j = 0; j < i; j++) z += lower[at++] * (point[j] - mean[j]);
    total += z * z;
  }
  return total;
}

static double gmm(In params, In points, long k, long n, long d) {
  long width = 1 + 2 * d + d * (d - 1) / 2;
  Out diagonals = doubles(k * d), offsets = doubles(k), scores = doubles(k);
  for (long c = 0; c < k; c++) {
    double offset = params[c * width];
    for (long j = 0; j < d; j++) {
      diagonals[c * d + j] = exp(params[c * width + 1 + d + j]);
      offset += params[c * width + 1 + d + j];
    }
    offsets[c] = offset;
  }
  double total = 0;
  for (long i = 0; i < n; i++) {
    for (long c = 0; c < k; c++) {
      const double *row = params + c * width;
      scores[c] = offsets[c] - 0.5 * mahalanobis(points + i * d, row + 1, diagonals + c * d, row + 1 + 2 * d, d);
    }
    total += lse(scores, k);
  }
  for (long c = 0; c < k; c++) scores[c] = params[c * width];
  total -= n * lse(scores, k);
  free(diagonals), free(offsets), free(scores);
  return total;
}

static void diffuse(Out next, In old, In conductivity, long rows, long cols) {
  for (long i = 1; i < rows - 1; i++) {
    for (long j = 1; j < cols - 1; j++) {
      long at = i * cols + j;
      double around = old[at - cols] + old[at + cols] + old[at - 1] + old[at + 1];
      next[at] = old[at] + conductivity[at] * (around - 4 * old[at]);
    }
  }
}

// Two steps a turn, for an even number of steps: Enzyme's gradient is wrong if the two pointers are swapped.
static double heat(In conductivity, In start, long rows, long cols, long steps) {
  long size = rows * cols;
  Out even = doubles(size), odd = doubles(size);
  for (long i = 0; i < size; i++) even[i] = odd[i] = start[i];
  for (long step = 0; step < steps; step += 2) {
    diffuse(odd, even, conductivity, rows, cols);
    diffuse(even, odd, conductivity, rows, cols);
  }
  double total = 0;
  for (long i = 0; i < size; i++) total += even[i] * even[i];
  free(even), free(odd);
  return total;
}

static double pairs(In positions, long n, double cutoff) {
  double energy = 0;
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < i; j++) {
      double r2 = 0;
      for (int axis = 0; axis < 3; axis++) {
        double gap = positions[3 * i + axis] - positions[3 * j + axis];
        r2 += gap * gap;
      }
      if (r2 < cutoff * cutoff) {
        double inverse6 = 1 / (r2 * r2 * r2);
        energy += 4 * (inverse6 * inverse6 - inverse6);
      }
    }
  }
  return energy;
}

#define GRADIENT(f, ...) __enzyme_autodiff((void *)f, enzyme_dup, x, dx, __VA_ARGS__)

extern "C" {
void grad_lse(In x, Out dx, long n) { GRADIENT(lse, n); }
void grad_logreg(In x, Out dx, In features, In labels, long n, long d) {
  GRADIENT(logreg, enzyme_const, features, enzyme_const, labels, n, d);
}
void grad_llsq(In x, Out dx, long m, long n) { GRADIENT(llsq, m, n); }
void grad_ode(In x, Out dx, long n, long steps) { GRADIENT(ode, n, steps); }
void grad_det(In x, Out dx, long n) { GRADIENT(det, n); }
void grad_gmm(In x, Out dx, In points, long k, long n, long d) { GRADIENT(gmm, enzyme_const, points, k, n, d); }
void grad_heat(In x, Out dx, In start, long rows, long cols, long steps) {
  GRADIENT(heat, enzyme_const, start, rows, cols, steps);
}
void grad_pairs(In x, Out dx, long n, double cutoff) { GRADIENT(pairs, n, enzyme_const, cutoff); }
}
