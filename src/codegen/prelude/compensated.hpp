// Sums of products that keep what rounding would lose, after Ogita, Rump and Oishi (2005).
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

// Adds `x` to `word`, and returns what that lost.
inline double carried_by_adding(double& word, double x) {
  const double sum = word + x, lost = math::lost_from_sum(word, x, sum);
  word = sum;
  return lost;
}

// Adds a * b to a sum that is held in three words, or in only the first two.
template <int Words>
inline void add_product(double& high, double& middle, double& low, double a, double b) {
  const double product = a * b, error = math::exact_fma(a, b, -product);
  const double carry = carried_by_adding(high, product);
  if constexpr (Words == 2) {
    middle += carry + error;
  } else {
    const double lost = carried_by_adding(middle, carry);
    low += lost + carried_by_adding(middle, error);
  }
}

struct TripleSum {
  void add(double x) { low += carried_by_adding(middle, carried_by_adding(high, x)); }

  void add(const TripleSum& other) {
    add(other.high);
    low += carried_by_adding(middle, other.middle) + other.low;
  }

  // The first or second word of this sum less `rounded`; 0 if either is not finite.
  double residual(double rounded, long word) const {
    TripleSum rest = {-rounded, 0, 0};
    rest.add(high);
    rest.add(middle);
    rest.add(low);
    const double lower = rest.middle + rest.low;
    const double second = carried_by_adding(rest.high, lower);
    return math::finite_or_zero(word == 0 ? rest.high : second);
  }

  double high = 0, middle = 0, low = 0;
};

}  // namespace dsl::detail::prelude
