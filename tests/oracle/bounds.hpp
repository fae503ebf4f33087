// Arithmetic on one element that carries a running error bound. Private to the oracle.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "oracle/reference.hpp"

namespace sparsefuse_test::oracle {

inline constexpr Cell undetermined{.error = infinity, .steep = true};
inline constexpr double float_epsilon = std::numeric_limits<float>::epsilon();

inline bool is_undetermined(const Cell& a) { return a.error == infinity; }
inline bool is_finite(const Cell& a) { return std::isfinite(a.value) && !is_undetermined(a); }

inline Wide squared(Wide x) { return x * x; }

/// The element type that has this epsilon.
struct Format {
  Wide largest() const {
    return epsilon == float_epsilon ? std::numeric_limits<float>::max()
                                    : std::numeric_limits<double>::max();
  }
  Wide smallest_normal() const {
    return epsilon == float_epsilon ? std::numeric_limits<float>::min()
                                    : std::numeric_limits<double>::min();
  }
  Wide nearest(Wide x) const {
    return epsilon == float_epsilon ? static_cast<float>(x) : static_cast<double>(x);
  }

  double epsilon;
};

/// A result on its way to being a `Cell`.
struct Estimate {
  /// Charges one correctly rounded operation, which adds no noise if its result is exact.
  Estimate rounded(Format format) const {
    const Wide rounding = format.epsilon * (std::abs(value) + error);
    const bool is_exact = format.nearest(value) == value;
    return {value, error + rounding, variance + (is_exact ? 0 : squared(rounding / 2)), steep};
  }

  /// Past the type's range it is infinite, and below the normal numbers it may be flushed to 0.
  Cell in(Format format) const {
    if (std::abs(value) - error > format.largest())
      return exactly(value > 0 ? infinity : -infinity);
    if (!(std::abs(value) + error <= format.largest())) return undetermined;
    const Wide flushed = error > 0 ? format.smallest_normal() : 0;
    const auto leading = static_cast<double>(value);
    return {.value = leading,
            .error = static_cast<double>(error + flushed),
            .noise = static_cast<double>(std::min(std::sqrt(variance), error) + flushed),
            .remainder = static_cast<double>(value - leading),
            .steep = steep};
  }

  Wide value = 0;
  Wide error = 0;
  Wide variance = 0;  ///< the square of the noise
  bool steep = false;
};

inline Estimate estimate_of(const Cell& a) {
  return {a.precise(), a.error, squared(a.noise), a.steep};
}

inline Estimate operator+(const Estimate& a, const Estimate& b) {
  return {a.value + b.value, a.error + b.error, a.variance + b.variance, a.steep || b.steep};
}

/// A product before it is rounded. Both factors are finite.
inline Estimate unrounded_product(const Cell& a, const Cell& b) {
  const Wide x = a.precise(), y = b.precise();
  return {x * y, std::abs(x) * b.error + a.error * (std::abs(y) + b.error),
          squared(x * b.noise) + squared(a.noise * (std::abs(y) + b.noise)), a.steep || b.steep};
}

/// How many roundings a sum of `terms` is charged. Short sums get the worst case. Long ones are
/// promised to be blocked, and get a generous multiple of a random walk.
inline double roundings_in_sum(Index terms) {
  const auto n = static_cast<double>(terms);
  return 2 + std::min(n, 4 * std::sqrt(n));
}

/// Adds terms up, in no particular order. Its rounding scales with the terms as they are given, so
/// digits that cancelled inside a term may not be lost again.
class Sum {
 public:
  void add(const Cell& term) {
    if (term.stored && count(is_finite(term))) accumulate(estimate_of(term));
  }

  void add_product(const Cell& a, const Cell& b) {
    if (a.stored && b.stored && count(is_finite(a) && is_finite(b)))
      accumulate(unrounded_product(a, b));
  }

  bool empty() const { return terms_ == 0; }

  Cell total(Format format) const {
    if (!finite_) return undetermined;
    if (terms_ == 1) return total_.rounded(format).in(format);
    const Wide size = size_ + total_.error;
    // Then the order of the terms decides whether a partial sum overflows.
    if (size > format.largest()) return undetermined;
    const double partial_sums = 1 + static_cast<double>(std::min(terms_, longest_run)) / 16;
    const Estimate rounding{.error = roundings_in_sum(terms_) * format.epsilon * size,
                            .variance = partial_sums * squared(format.epsilon / 2) *
                                        (squares_ + squared(total_.value))};
    return (total_ + rounding).in(format);
  }

 private:
  /// About how many terms a blocked sum adds one after another.
  static constexpr Index longest_run = 256;

  bool count(bool is_finite_term) {
    ++terms_;
    return finite_ = finite_ && is_finite_term;
  }

  void accumulate(const Estimate& term) {
    total_ = total_ + term;
    size_ += std::abs(term.value);
    squares_ += squared(term.value);
  }

  Estimate total_;
  Wide size_ = 0;
  Wide squares_ = 0;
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
