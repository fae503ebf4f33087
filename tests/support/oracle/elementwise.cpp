// The oracle's elementwise operations.
#include <algorithm>
#include <array>
#include <cmath>

#include "support/oracle/bounds.hpp"
#include "support/oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

constexpr double transcendental_ulps = 8;
constexpr double pow_ulps = 64;  // exp(b * log(a)) magnifies the error of the logarithm

/// Every function here is monotone on either side of 0, so over the interval that an operand may
/// lie in, it is most extreme at one of these points.
std::array<double, 3> probes(const Cell& a) {
  const double low = a.value - a.error, high = a.value + a.error;
  return {low, high, low <= 0 && high >= 0 ? 0 : a.value};
}

bool same_special(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

/// `f(a, b)`, bounded by how far `f` moves as its operands do, plus its own relative error.
template <class F>
Cell probed(const F& f, const Cell& a, const Cell& b, double relative_error) {
  if (is_undetermined(a) || is_undetermined(b)) return undetermined;
  const double value = f(a.value, b.value);
  double spread = 0;
  for (const double x : probes(a)) {
    for (const double y : probes(b)) {
      const double moved = f(x, y);
      if (same_special(moved, value)) continue;
      if (!std::isfinite(moved) || !std::isfinite(value)) return undetermined;
      spread = std::max(spread, std::abs(moved - value));
    }
  }
  if (!std::isfinite(value)) return exactly(value);
  return bounded(value, spread + relative_error * (std::abs(value) + spread), std::abs(value));
}

Form dense_form(const Reference& a, const Reference& b) {
  return a.form == Form::scalar && b.form == Form::scalar ? Form::scalar : Form::dense;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  return {broadcast(a.batch, b.batch), broadcast(a.rows, b.rows), broadcast(a.cols, b.cols)};
}

/// `combine(x, y, epsilon)` at each position.
template <class Combine>
Reference zip(bool sparse_result, const Reference& a, const Reference& b, const Combine& combine) {
  const double epsilon = std::max(a.epsilon, b.epsilon);
  return generate(
      sparse_result ? Form::sparse : dense_form(a, b), broadcast_shape(a.shape, b.shape), epsilon,
      [&](Index k, Index i, Index j) { return combine(a.at(k, i, j), b.at(k, i, j), epsilon); });
}

template <class F>
Reference dense_map(const Reference& a, const Reference& b, double ulps, const F& f) {
  return zip(false, a, b, [&](const Cell& x, const Cell& y, double epsilon) {
    return probed(f, x, y, ulps * epsilon);
  });
}

/// For f(0) = 0: absent elements stay absent.
template <class F>
Reference stored_map(const Reference& a, double ulps, const F& f) {
  return zip(a.is_sparse(), a, 0, [&](const Cell& x, const Cell& y, double epsilon) {
    if (!x.stored) return absent;
    return probed([&](double u, double) { return f(u); }, x, y, ulps * epsilon);
  });
}

/// A pole at 0 makes the sign of a zero matter, and the contract does not fix that sign.
Reference without_zeros(Reference a) {
  for (Cell& cell : a.cells) {
    if (cell.value == 0) cell.error = infinity;
  }
  return a;
}

}  // namespace

Reference operator+(const Reference& a, const Reference& b) {
  return zip(a.is_sparse() && b.is_sparse(), a, b, [](const Cell& x, const Cell& y, double eps) {
    if (!x.stored && !y.stored) return absent;
    if (is_undetermined(x) || is_undetermined(y)) return undetermined;
    if (!is_finite(x) || !is_finite(y)) return exactly(x.value + y.value);
    const double magnitude = x.magnitude + y.magnitude;
    return bounded(x.value + y.value, x.error + y.error + eps * magnitude, magnitude);
  });
}

Reference operator-(const Reference& a) {
  Reference result = a;
  for (Cell& cell : result.cells) cell.value = -cell.value;
  return result;
}

Reference operator-(const Reference& a, const Reference& b) { return a + -b; }

Reference hadamard(const Reference& a, const Reference& b) {
  return zip(a.is_sparse() || b.is_sparse(), a, b, [](const Cell& x, const Cell& y, double eps) {
    if (!x.stored || !y.stored) return absent;
    if (!is_finite(x) || !is_finite(y)) return undetermined;
    const Cell product = unrounded_product(x, y);
    return bounded(product.value, product.error + eps * product.magnitude, product.magnitude);
  });
}

Reference operator/(const Reference& a, const Reference& b) {
  // The planner may multiply by the reciprocal, which rounds twice.
  Reference one = 1;
  one.epsilon = a.epsilon;
  return hadamard(a, dense_map(one, without_zeros(b), 2, [](double x, double y) { return x / y; }));
}

Reference maximum(const Reference& a, const Reference& b) {
  return dense_map(a, b, 0, [](double x, double y) { return x > y || std::isnan(x) ? x : y; });
}

Reference minimum(const Reference& a, const Reference& b) { return -maximum(-a, -b); }

Reference pow(const Reference& a, const Reference& b) {
  return dense_map(without_zeros(a), b, pow_ulps,
                   [](double x, double y) { return std::pow(x, y); });
}

Reference operator<(const Reference& a, const Reference& b) {
  return dense_map(a, b, 0, [](double x, double y) { return x < y ? 1.0 : 0.0; });
}

Reference operator<=(const Reference& a, const Reference& b) {
  return dense_map(a, b, 0, [](double x, double y) { return x <= y ? 1.0 : 0.0; });
}

Reference operator>(const Reference& a, const Reference& b) { return b < a; }
Reference operator>=(const Reference& a, const Reference& b) { return b <= a; }
Reference equal(const Reference& a, const Reference& b) { return minimum(a <= b, b <= a); }

Reference where(const Reference& condition, const Reference& a, const Reference& b) {
  const Form form = condition.form == Form::scalar ? dense_form(a, b) : Form::dense;
  const Shape shape = broadcast_shape(condition.shape, broadcast_shape(a.shape, b.shape));
  const double epsilon = std::max({condition.epsilon, a.epsilon, b.epsilon});
  return generate(form, shape, epsilon, [&](Index k, Index i, Index j) {
    const Cell& choice = condition.at(k, i, j);
    if (choice.error > 0 && choice.error >= std::abs(choice.value)) return undetermined;
    return (choice.value != 0 ? a : b).at(k, i, j);
  });
}

Reference abs(const Reference& a) {
  return stored_map(a, 0, [](double x) { return std::abs(x); });
}

Reference square(const Reference& a) {
  return stored_map(a, 1, [](double x) { return x * x; });
}

Reference sqrt(const Reference& a) {
  return stored_map(a, 1, [](double x) { return std::sqrt(x); });
}

Reference log1p(const Reference& a) {
  return stored_map(a, transcendental_ulps, [](double x) { return std::log1p(x); });
}

Reference tanh(const Reference& a) {
  return stored_map(a, transcendental_ulps, [](double x) { return std::tanh(x); });
}

Reference relu(const Reference& a) {
  return stored_map(a, 0, [](double x) { return x < 0 ? 0 : x; });
}

Reference elu(const Reference& a) {
  return stored_map(a, transcendental_ulps, [](double x) { return x > 0 ? x : std::expm1(x); });
}

Reference leaky_relu(const Reference& a, double slope) {
  return stored_map(a, 2, [slope](double x) { return x < 0 ? slope * x : x; });
}

Reference exp(const Reference& a) {
  return stored_map(a.dense(), transcendental_ulps, [](double x) { return std::exp(x); });
}

Reference log(const Reference& a) {
  return stored_map(a.dense(), transcendental_ulps, [](double x) { return std::log(x); });
}

Reference rsqrt(const Reference& a) {
  return stored_map(without_zeros(a.dense()), 2, [](double x) { return 1 / std::sqrt(x); });
}

Reference sigmoid(const Reference& a) {
  return stored_map(a.dense(), transcendental_ulps,
                    [](double x) { return 1 / (1 + std::exp(-x)); });
}

Reference dropout(const Reference& a, double p, const Reference& kept) {
  const Reference scaled = stored_map(a, 3, [p](double x) { return x / (1 - p); });
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& cell = scaled.at(k, i, j);
    return !cell.stored || kept.at(k, i, j).value != 0 ? cell : exactly(0);
  });
}

Reference rounded_to_float(const Reference& a) {
  return stored_map(a, std::numeric_limits<float>::epsilon() / a.epsilon,
                    [](double x) { return x; });
}

}  // namespace sparsefuse_test::oracle
