// Arithmetic on one element that carries a running error bound. Private to the oracle.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/oracle/reference.hpp"

namespace sparsefuse_test::oracle {

inline constexpr Cell undetermined{.error = infinity};

inline bool is_undetermined(const Cell& a) { return a.error == infinity; }
inline bool is_finite(const Cell& a) { return std::isfinite(a.value) && !is_undetermined(a); }

/// A finite result. Near the ends of `float`'s range, the order of operations decides between a
/// number and an overflow, or between a denormal and 0.
inline Cell bounded(double value, double error, double magnitude) {
  constexpr double safe_to_square = 1e15;
  constexpr double smallest_normal = std::numeric_limits<float>::min();
  if (!(magnitude + error < safe_to_square)) return undetermined;
  return {value, error > 0 ? error + smallest_normal : 0, magnitude};
}

/// How many roundings a sum of `terms` is charged. Short sums get the worst case. Long ones are
/// promised to be blocked, and get a generous multiple of a random walk.
inline double roundings_in_sum(Index terms) {
  const auto n = static_cast<double>(terms);
  return 2 + std::min(n, 4 * std::sqrt(n));
}

/// A product before it is rounded. Both factors are finite.
inline Cell unrounded_product(const Cell& a, const Cell& b) {
  return {a.value * b.value, a.magnitude * b.error + a.error * (b.magnitude + b.error),
          a.magnitude * b.magnitude};
}

/// Adds terms up, in no particular order.
class Sum {
 public:
  void add(const Cell& term) {
    if (!term.stored) return;
    finite_ = finite_ && is_finite(term);
    value_ += term.value;
    error_ += term.error;
    magnitude_ += term.magnitude;
    ++terms_;
  }

  bool empty() const { return terms_ == 0; }

  Cell total(double epsilon) const {
    if (!finite_) return undetermined;
    const double rounding = roundings_in_sum(terms_) * epsilon * magnitude_;
    return bounded(static_cast<double>(value_), error_ + rounding, magnitude_);
  }

 private:
  long double value_ = 0;
  double error_ = 0;
  double magnitude_ = 0;
  Index terms_ = 0;
  bool finite_ = true;
};

inline Index broadcast(Index a, Index b) { return a == 1 ? b : a; }

/// The array whose element (k, i, j) is `element(k, i, j)`. Unless sparse, it stores them all.
template <class Element>
Reference generate(Form form, const Shape& shape, double epsilon, const Element& element) {
  Reference result(form, shape, epsilon);
  for_each_position(shape, [&](Index k, Index i, Index j) {
    Cell& cell = result.at(k, i, j) = element(k, i, j);
    cell.stored = cell.stored || form != Form::sparse;
  });
  return result;
}

}  // namespace sparsefuse_test::oracle
