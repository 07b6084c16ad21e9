// Each function whose name begins with `case_` is checked against finite differences.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <deque>
#include <functional>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <valarray>
#include <variant>
#include <vector>

#define CASE(name) extern "C" double case_##name(const double *x, int n)

CASE(vectors) {
  std::vector<double> u(x, x + n), v;
  for (double value : u) v.push_back(std::exp(value));
  v.insert(v.begin() + 1, u[2] * u[3]);
  v.erase(v.begin() + 3);
  u.resize(2 * n, x[0]);
  std::swap(u, v);
  std::vector<double> w = u;
  std::reverse(w.begin(), w.end());
  return std::inner_product(w.begin(), w.end(), v.begin() + 2, 0.0) + v.at(n);
}

CASE(nested_vectors) {
  std::vector<std::vector<double>> rows(2, std::vector<double>(n, x[1]));
  for (int i = 0; i < n; i++) rows.push_back({x[i], x[i] * rows[i][0]});
  double total = 0;
  for (auto row : rows) total += row.front() * row.back();
  return total;
}

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
  virtual void scale(double by) = 0;
};
struct Circle : Shape {
  double radius;
  explicit Circle(double radius) : radius(radius) {}
  double area() const override { return M_PI * radius * radius; }
  void scale(double by) override { radius *= by; }
};
struct Polygon : Shape {
  int sides;
  std::vector<double> lengths;
  Polygon(int sides, double length) : sides(sides), lengths(sides, length) {}
  double area() const override { return sides * lengths[0] * lengths[1]; }
  void scale(double by) override { for (auto &length : lengths) length *= by; }
};

CASE(virtual_calls) {
  std::vector<std::unique_ptr<Shape>> shapes;
  for (int i = 0; i < n; i++)
    if (i % 2) shapes.push_back(std::make_unique<Circle>(x[i]));
    else shapes.push_back(std::make_unique<Polygon>(i + 3, x[i]));
  double total = 0;
  for (auto &shape : shapes) shape->scale(x[0]), total += shape->area();
  for (auto &shape : shapes)
    if (auto *circle = dynamic_cast<Circle *>(shape.get())) total *= circle->radius;
  return total;
}

CASE(new_and_delete) {
  double *raw = new double[n]();
  auto owned = std::make_unique<double[]>(n);
  auto shared = std::make_shared<Circle>(x[2]);
  for (int i = 1; i < n; i++) owned[i] = raw[i] = raw[i - 1] * x[i] + x[0];
  auto other = shared;
  other->scale(owned[n - 1]);
  double result = shared->area() + raw[2];
  delete[] raw;
  return result;
}

static double checked(double value) {
  if (value > 1e6) throw std::runtime_error("too large: " + std::to_string(value));
  return value * value;
}

CASE(invoke) {
  std::vector<double> kept(x, x + n);
  try {
    return checked(kept[0]) * checked(kept[1]);
  } catch (const std::exception &) {
    return 0;
  }
}

CASE(closures) {
  double rate = x[0], offset = x[1];
  std::function<double(double)> step = [rate, &offset](double v) { return std::sin(rate * v) + offset; };
  std::vector<double> copied(x, x + n);
  std::function<double(double)> big = [copied, step](double v) { return step(v) * copied.back(); };
  offset *= x[2];
  return big(step(x[3]));
}

struct Body { int id; float charge; std::array<double, 2> place; };

CASE(sorting) {
  std::vector<Body> bodies;
  for (int i = 0; i < 4 * n; i++) bodies.push_back({i, 0.5f, {x[i % n] * (1 + 0.37 * i), x[0] + i}});
  std::sort(bodies.begin(), bodies.end(), [](auto &a, auto &b) { return a.place[0] < b.place[0]; });
  std::vector<double> values(x, x + n);
  std::sort(values.begin(), values.end());
  return bodies[3].place[0] * bodies[7].place[1] * bodies[2].id + values[1] * *std::max_element(x, x + n);
}

CASE(complex) {
  std::complex<double> z(x[0], x[1]), w(x[2], x[3]);
  return std::abs(z * w + std::exp(z) / w) + std::norm(z) + std::arg(w) + std::pow(z, w).real() + std::sin(w).imag();
}

CASE(streams) {
  double product = x[0] * x[1];
  std::string label = "a label that is too long to be kept inside the string";
  if (n > 100) std::cout << label + "!" << ' ' << product << " of " << n << std::endl;
  return product * x[2];
}

static const std::vector<double> weights = {1, 2, 3, 4, 5};

CASE(static_objects) {
  static std::vector<double> seen;
  thread_local double last = 2;
  for (int i = 0; i < n; i++) seen.push_back(last *= x[i] * weights[i]);
  return seen[seen.size() - 1] + seen[1];
}

CASE(small_types) {
  auto [a, count, b] = [&] { return std::make_tuple(x[0] * x[1], n, x[2]); }();
  std::optional<double> maybe;
  if (count > 2) maybe = a * b;
  std::variant<int, double> either = 3;
  if (n > 3) either = x[3] * x[3];
  std::pair<int, double> pair{2, x[4]};
  return maybe.value_or(0) * std::visit([](auto v) { return 1.0 * v; }, either) + pair.first * pair.second;
}

CASE(valarray) {
  std::valarray<double> u(x, n), v = std::exp(u) * u + 2.0;
  return (v * u.cshift(1)).sum();
}

CASE(ordered_containers) {
  std::map<int, double> by_key;
  std::list<double> items;
  for (int i = 0; i < 4 * n; i++) by_key[i * 7 % 11] += x[i % n] * x[0], items.push_front(x[i % n]);
  by_key.erase(3), by_key.erase(by_key.begin()), by_key.erase(10), items.pop_back();
  double total = by_key.rbegin()->second;
  for (auto [key, value] : by_key) total = 0.5 * total + key * value;
  for (double item : items) total = 0.9 * total + item;
  return total;
}

CASE(hashed_containers) {
  std::unordered_map<int, double> named;
  std::deque<double> queue;
  for (int i = 0; i < n; i++) named[7 * i] = x[i] * x[i], queue.push_front(x[i]);
  return named[7] * named.at(21) + queue[1] * queue.back();
}

CASE(random_numbers) {
  std::mt19937 engine(7);
  std::normal_distribution<double> noise(x[0], x[2]);
  double total = 0;
  for (int i = 0; i < n; i++) total += x[i] * noise(engine);
  return total;
}

template <class T, int N> struct Vec {
  T at[N];
  friend Vec operator+(Vec a, const Vec &b) { for (int i = 0; i < N; i++) a.at[i] += b.at[i]; return a; }
  friend Vec operator*(T s, Vec a) { for (auto &v : a.at) v *= s; return a; }
};

CASE(templates) {
  Vec<double, 2> y{{x[0], x[1]}};
  auto slope = [&](const Vec<double, 2> &s) { return Vec<double, 2>{{s.at[1], -x[2] * std::sin(s.at[0])}}; };
  for (int i = 0; i < n; i++) y = y + 0.1 * slope(y + 0.05 * slope(y));
  return y.at[0] * y.at[1];
}
