// The small least-squares problem of GMRES.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

namespace dsl::detail {

inline double euclidean_length(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, double value) { return std::hypot(sum, value); });
}

/// The y that minimizes |e1 - H y|, for a Hessenberg H that grows by a column at a time. Givens
/// rotations keep it triangular.
class HessenbergProblem {
 public:
  void clear() {
    rotations_.clear();
    triangle_.clear();
    right_side_.assign(1, 1);
  }

  double residual() const { return std::abs(right_side_.back()); }

  /// False, and H stays as it was, if the column adds nothing to the earlier ones or is not finite.
  bool add(std::span<double> column, double epsilon) {
    const double length = euclidean_length(column);
    const std::size_t last = rotations_.size();
    for (std::size_t i = 0; i < last; ++i) rotations_[i].turn(column[i], column[i + 1]);
    const double pivot = std::hypot(column[last], column[last + 1]);
    if (!(pivot > epsilon * length)) return false;
    rotations_.push_back({column[last] / pivot, column[last + 1] / pivot});
    triangle_.insert(triangle_.end(), column.begin(), column.end() - 2);
    triangle_.push_back(pivot);
    right_side_.push_back(0);
    rotations_.back().turn(right_side_[last], right_side_[last + 1]);
    return true;
  }

  /// What `y` has beyond the columns of H becomes 0.
  void solve(std::span<double> y) const {
    std::ranges::fill(y, 0);
    std::copy_n(right_side_.begin(), rotations_.size(), y.begin());
    for (std::size_t j = rotations_.size(); j-- > 0;) {
      const double* column = &triangle_[j * (j + 1) / 2];
      y[j] /= column[j];
      for (std::size_t i = 0; i < j; ++i) y[i] -= column[i] * y[j];
    }
  }

 private:
  struct Rotation {
    void turn(double& a, double& b) const {
      std::tie(a, b) = std::pair(cosine * a + sine * b, cosine * b - sine * a);
    }
    double cosine, sine;
  };

  std::vector<Rotation> rotations_;
  std::vector<double> triangle_;  ///< column after column
  std::vector<double> right_side_;
};

}  // namespace dsl::detail
