// Each function whose name begins with `case_` is checked against finite differences.
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { char tag; float weight; double value; int count; double *link; } Mixed;

double case_mixed_structs(const double *x, int n) {
  Mixed *items = malloc(n * sizeof *items), *copies = malloc(n * sizeof *copies);
  double shared = x[0] * x[1], total = 0;
  for (int i = 0; i < n; i++) items[i] = (Mixed){'a' + i, 0.5f * i, sin(x[i]), i + 1, &shared};
  memcpy(copies, items, n * sizeof *items);
  for (int i = 0; i < n; i++) total += copies[i].value * copies[i].weight * copies[i].count * *copies[i].link;
  free(items);
  free(copies);
  return total;
}

struct Node { struct Node *next; int key; double value; };

double case_linked_list(const double *x, int n) {
  struct Node *head = NULL;
  for (int i = 0; i < n; i++) {
    struct Node *node = malloc(sizeof *node);
    *node = (struct Node){head, i, head ? head->value * x[i] : x[i]};
    head = node;
  }
  double total = 0;
  while (head) {
    struct Node *next = head->next;
    total += head->key * head->value;
    free(head);
    head = next;
  }
  return total;
}

double case_rows(const double *x, int n) {
  double **rows = malloc(n * sizeof *rows), total = 0;
  for (int i = 0; i < n; i++) {
    rows[i] = calloc(n, sizeof **rows);
    for (int j = 0; j <= i; j++) rows[i][j] = x[i] * x[j];
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) total += rows[i][j] * rows[n - 1 - j][i];
  for (int i = 0; i < n; i++) free(rows[i]);
  free(rows);
  return total;
}

static double history[16], gain = 1.5, *cursor = history;
static int calls;
static const double table[] = {0.5, 1.5, 2.5};

static void remember(double value) { *cursor++ = value * gain + ++calls; }

double case_globals(const double *x, int n) {
  for (int i = 0; i < n; i++) {
    remember(x[i] * table[i % 3]);
    gain *= x[i];
  }
  return history[0] * history[n - 1] + gain;
}

double case_realloc(const double *x, int n) {
  double *grown = NULL;
  for (int i = 0; i < 5 * n; i++) {
    grown = realloc(grown, (i + 1) * sizeof *grown);
    grown[i] = i ? cos(grown[i / 2]) * x[i % n] : x[0];
  }
  double last = grown[5 * n - 1] + grown[3];
  free(grown);
  return last;
}

double case_moves(const double *x, int n) {
  double window[n + 2];
  memset(window, 0, sizeof window);
  memcpy(window, x, n * sizeof *x);
  for (int turn = 0; turn < 3; turn++) {
    memmove(window + 1, window, n * sizeof *x);
    window[0] = window[n] * window[2];
    memmove(window, window + 2, 2 * sizeof *x);
  }
  memset(window + 1, 0, sizeof *x);
  double total = 0;
  for (int i = 0; i < n + 2; i++) total += (i + 1) * window[i] * window[i];
  return total;
}

double case_switch(const double *x, int n) {
  double total = 1;
  for (int i = 0; i < 3 * n; i++) switch (i % 5) {
    case 0: total += x[i % n];
    case 1: total *= x[i % n]; break;
    case 2: continue;
    case 4: if (total > 100) goto done;
    default: total = tanh(total) + x[0];
  }
done:
  return total;
}

static double twice(double v) { return 2 * v * v; }
static double (*const steps[])(double) = {twice, sin, exp};
static double apply(double (*step)(double), double v) { return step(v); }

double case_function_pointers(const double *x, int n) {
  double total = 0;
  for (int i = 0; i < n; i++) total += apply(steps[i % 3], x[i]) * apply(cos, x[0]);
  return total;
}

typedef double Pair __attribute__((vector_size(16)));
typedef double Four __attribute__((vector_size(32), aligned(8)));

double case_vector_types(const double *x, int n) {
  Four all = *(const Four *)x;
  all = all * all + __builtin_shufflevector(all, all, 3, 2, 1, 0);
  Pair pair = {all[0], all[n % 4]};
  pair = pair / (pair + 3.0);
  return pair[0] - pair[1] * all[2];
}

double case_libm(const double *x, int n) {
  int exponent;
  double whole, fraction = frexp(x[2] * 9, &exponent) + modf(x[3] * 7, &whole);
  return atan2(x[0], x[1]) + hypot(x[1], x[2]) + pow(x[0], x[3]) + erf(x[1]) + log1p(x[0]) + cbrt(x[2]) + fraction +
         fmod(5 * x[2], x[0]) + fmax(x[0], x[1]) + lgamma(x[3]) + ldexp(x[0], n) + sin(x[4]) * cos(x[4]) + pow(x[1], 2);
}

double case_printing(const double *x, int n) {
  char label[64];
  double product = x[0] * x[n - 1];
  snprintf(label, sizeof label, "%g", product);
  if (n > 100) fprintf(stderr, "%s %f\n", label, product);
  if (n > 200) printf("%p %f\n", (void *)x, x[1]);
  return product * product;
}

static uint64_t bits_of(double v) { union { double d; uint64_t u; } both = {v}; return both.u; }
static double from_bits(uint64_t u) { double v; memcpy(&v, &u, 8); return v; }

double case_sign_bits(const double *x, int n) {
  const uint64_t sign = 1ull << 63;
  double magnitude = from_bits(bits_of(x[1]) & ~sign), negated = from_bits(bits_of(x[0]) ^ sign);
  double copied = from_bits((bits_of(x[2]) & ~sign) | (bits_of(x[1]) & sign));
  return magnitude * negated + copied * x[3] + fabs(x[1]) * copysign(x[0], x[1]) + from_bits(bits_of(x[4]) | sign);
}

typedef struct { double x, y, z; } Point;
typedef struct { double low, high; } Range;
static Point cross(Point a, Point b) { return (Point){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
static Range widen(Range r, double by) { return (Range){r.low * by, r.high / by}; }

double case_structs_by_value(const double *x, int n) {
  Point p = {x[0], x[1], x[2]};
  for (int i = 0; i < n; i++) p = cross(p, (Point){x[3], i, x[4]});
  Range r = widen((Range){p.x, p.y}, x[0]);
  return r.low + r.high * p.z;
}

static double fold(const double *x, int n) { return n == 1 ? x[0] : fold(x, n / 2) * sin(fold(x + n / 2, n - n / 2)); }
double case_recursion(const double *x, int n) { return fold(x, n); }

double case_complex(const double *x, int n) {
  double complex z = x[0] + x[1] * I, w = x[2] + x[3] * I;
  for (int i = 0; i < 2; i++) z = z * z / w + conj(w);
  return creal(z) * cimag(z) + cabs(z) + cimag(cexp(w) * csqrt(w) + clog(w));
}

typedef struct { int used; double values[8]; const char *name; } Stack;
static void push(Stack *stack, double v) { stack->values[stack->used++] = v; }

double case_array_in_struct(const double *x, int n) {
  Stack stack = {.name = "values"};
  for (int i = 0; i < n; i++) push(&stack, x[i] * stack.used);
  Stack copy = stack;
  push(&copy, copy.values[1] * copy.values[2]);
  return copy.values[copy.used - 1] * copy.used + strlen(copy.name);
}

typedef struct { int is_number; union { double number; long whole; }; } Tagged;

double case_tagged_union(const double *x, int n) {
  Tagged items[8];
  double total = 0;
  for (int i = 0; i < n; i++) items[i] = i % 2 ? (Tagged){1, .number = x[i]} : (Tagged){0, .whole = i + 2};
  for (int i = 0; i < n; i++) total += x[0] * (items[i].is_number ? items[i].number : items[i].whole);
  return total;
}

double case_elimination(const double *x, int n) {
  double a[3][4];
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 4; j++) a[i][j] = x[(i * 2 + j) % n] + (i == 2 - j);
  for (int k = 0; k < 3; k++) {
    int pivot = k;
    for (int i = k + 1; i < 3; i++) if (fabs(a[i][k]) > fabs(a[pivot][k])) pivot = i;
    double row[4];
    memcpy(row, a[pivot], sizeof row), memmove(a[pivot], a[k], sizeof row), memcpy(a[k], row, sizeof row);
    for (int i = 0; i < 3; i++)
      for (int j = 3; i != k && j >= k; j--) a[i][j] -= a[k][j] * a[i][k] / a[k][k];
  }
  return a[0][3] / a[0][0] + a[2][3] / a[2][2];
}

double case_long_double(const double *x, int n) {
  long double total = 0;
  for (int i = 0; i < n; i++) total += (long double)x[i] * x[i] * 0.1L;
  return sqrtl(total);
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

double case_qsort(const double *x, int n) {
  double sorted[8];
  for (int i = 0; i < n; i++) sorted[i] = x[i] * x[i];
  qsort(sorted, n, sizeof *sorted, ascending);
  return sorted[0] + 2 * sorted[n / 2] * sorted[n - 1];
}

double case_long_loops(const double *x, int n) {
  int size = 13 * n;
  double *u = malloc(size * sizeof *u), *v = aligned_alloc(64, 128 * n), total = 0;
  for (int i = 0; i < size; i++) u[i] = v[i] = x[i % n] + 0.0137 * i;
  for (int step = 0; step < 3; step++) {
    for (int i = 1; i < size - 1; i++) v[i] = u[i] > 1 ? 0.3 * (u[i - 1] + u[i + 1]) : -u[i] * fabs(u[i - 1]);
    double *old = u;
    u = v, v = old;
  }
  for (int i = 0; i < size; i++) total += u[i] * u[i];
  free(u), free(v);
  return total;
}
