// LU with no fill. Of a symmetric matrix that is L D L.t(), the incomplete Cholesky factorization.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "api/tensors/tensors.hpp"
#include "runtime/patterns/csr.hpp"
#include "solvers/preconditioners/host_matrix.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {
namespace {

/// Eliminates in a matrix whose pattern has the whole diagonal.
template <class I>
class IncompleteElimination {
 public:
  IncompleteElimination(const Csr<I>& pattern, std::span<double> values, double epsilon)
      : pattern_(pattern),
        original_(values.begin(), values.end()),
        values_(values),
        least_pivot_(std::sqrt(epsilon)),
        diagonal_(pattern.rows),
        places_(pattern.rows, -1) {
    for (Index i = 0; i < pattern.rows; ++i)
      diagonal_[i] = &*std::ranges::lower_bound(pattern.row(i), i) - pattern.columns;
  }

  bool has_diagonal_of_one_sign() const {
    const auto has_sign = [&](double sign) {
      return std::ranges::all_of(diagonal_, [&](Index at) { return sign * original_[at] > 0; });
    };
    return has_sign(1) || has_sign(-1);
  }

  /// Factors A + shift diag(A). Unless it `keeps_signs`, it replaces a pivot that vanishes, and
  /// otherwise it gives up at one that does, or changes sign.
  bool run(double shift, bool keeps_signs) {
    std::ranges::copy(original_, values_.begin());
    for (Index i = 0; i < pattern_.rows; ++i) {
      double& pivot = values_[diagonal_[i]];
      const double given = pivot *= 1 + shift;
      eliminate_in_row(i);
      if (keeps_signs && pivot / given < least_pivot_) return false;
      if (keeps_signs || !(std::abs(pivot) <= least_pivot_ * std::abs(given))) continue;
      pivot = 0;
      for (Index at = pattern_.offsets[i]; at < pattern_.offsets[i + 1]; ++at)
        pivot = std::max(pivot, std::abs(original_[at]));
      if (pivot == 0) pivot = 1;
    }
    return true;
  }

 private:
  void eliminate_in_row(Index i) {
    const Index first = pattern_.offsets[i], last = pattern_.offsets[i + 1];
    for (Index at = first; at < last; ++at) places_[pattern_.columns[at]] = at;
    for (Index at = first; at < diagonal_[i]; ++at) {
      const Index k = pattern_.columns[at];
      subtract_row(k, values_[at] /= values_[diagonal_[k]], at + 1, last);
    }
    for (Index at = first; at < last; ++at) places_[pattern_.columns[at]] = -1;
  }

  /// Takes a multiple of row `k` of U from the entries [first, last) of the current row.
  void subtract_row(Index k, double multiple, Index first, Index last) {
    const I *begin = pattern_.columns + diagonal_[k] + 1,
            *end = pattern_.columns + pattern_.offsets[k + 1];
    // Walking a hub's row for each of its neighbours would take quadratic time.
    constexpr Index steps_of_search = 16;
    if (end - begin > steps_of_search * (last - first)) {
      for (Index at = first; at < last; ++at) {
        begin = std::lower_bound(begin, end, pattern_.columns[at]);
        if (begin != end && *begin == pattern_.columns[at])
          values_[at] -= multiple * values_[begin - pattern_.columns];
      }
      return;
    }
    for (; begin != end; ++begin) {
      if (const Index at = places_[*begin]; at >= 0)
        values_[at] -= multiple * values_[begin - pattern_.columns];
    }
  }

  Csr<I> pattern_;
  std::vector<double> original_;
  std::span<double> values_;
  double least_pivot_;  ///< relative to the diagonal element that it came from
  std::vector<Index> diagonal_, places_;
};

class IncompleteFactors final : public ApproximateInverse {
 public:
  IncompleteFactors(const HostMatrix& a, const Home& home) : ApproximateInverse(home.type) {
    const Untyped identity{sparse_identity(a.tensor().type(), cpu())};
    const HostMatrix factors(a.tensor() + identity * 0.0);
    visit_csr(factors.pattern(), [&](const auto& pattern) {
      IncompleteElimination elimination(pattern, factors.values(), epsilon_of(type.dtype));
      is_cholesky_ = elimination.has_diagonal_of_one_sign() && a.is_symmetric(type.dtype);
      // A definite matrix may have an indefinite factor, until its diagonal is raised (Manteuffel,
      // 1980). One that needs more than to be dominant is not definite.
      const auto most_shift = static_cast<double>(factors.pattern().longest_row());
      while (!elimination.run(shift_, is_cholesky_)) {
        is_cholesky_ = shift_ <= most_shift;
        shift_ = is_cholesky_ ? std::max(1e-3, 4 * shift_) : 0;
      }
    });
    lower_ = home.take(factors.tensor().op({WrittenOp::tril, attr::Diagonal{-1}}) + identity);
    const Untyped pivots = stored(factors.tensor().op(WrittenOp::diagonal), without_compiling);
    scales_ = home.take(pivots.number(1) / pivots);
    upper_ =
        home.take(factors.tensor().op({WrittenOp::triu, attr::Diagonal{1}}) / pivots + identity);
  }

  Untyped times(const Untyped& r, bool transposed) const override {
    const auto solved = [](const Untyped& triangle, bool is_upper, const Untyped& b) {
      return triangle.op({WrittenOp::solve_triangular, attr::Triangle{is_upper}}, b);
    };
    const bool flips = transposed && !is_cholesky_;
    const Untyped half_way = solved(flips ? upper_.t() : lower_, false, r);
    return solved(flips ? lower_.t() : upper_, true, hadamard(scales_, half_way));
  }

  Index bytes() const override { return bytes_of(lower_) + bytes_of(scales_) + bytes_of(upper_); }

  std::string summary() const override {
    return fmt::format(
        "incomplete {}{}", is_cholesky_ ? "Cholesky" : "LU",
        shift_ > 0 ? fmt::format(", of a diagonal raised by {:g}%", 100 * shift_) : "");
  }

 private:
  bool is_cholesky_ = false;
  double shift_ = 0;
  Untyped lower_, scales_, upper_;  ///< L, the inverse of D, and U, with ones on their diagonals
};

}  // namespace

std::shared_ptr<const ApproximateInverse> incomplete_factors(const HostMatrix& a,
                                                             const Home& home) {
  return std::make_shared<IncompleteFactors>(a, home);
}

}  // namespace dsl::detail
