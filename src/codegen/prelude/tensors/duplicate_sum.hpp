// Adding up the entries that share a position.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

/// Neumaier's compensated sum in `double`, so that the error does not grow with the count.
class DuplicateSum {
 public:
  explicit DuplicateSum(double first) : sum_(first) {}

  void add(double term) {
    const double sum = sum_ + term;
    lost_ += math::abs(sum_) >= math::abs(term) ? (sum_ - sum) + term : (term - sum) + sum_;
    sum_ = sum;
  }

  /// The correction would turn -0 into 0, and an infinity into NaN.
  double total() const {
    return lost_ != 0 && math::abs(sum_) < math::unbounded ? sum_ + lost_ : sum_;
  }

 private:
  double sum_, lost_ = 0;
};

}  // namespace dsl::detail::prelude
