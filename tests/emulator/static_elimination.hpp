// The arithmetic of the emulated cuDSS: a sparse LU whose order is fixed by the pattern alone. Like
// cuDSS at its worst, it never exchanges rows, and replaces a small pivot without a word.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace sparsefuse_test::emulator {

/// The columns of each row.
using RowLists = std::vector<std::vector<std::size_t>>;

/// By least degree in A + A.t().
struct EliminationOrder {
  explicit EliminationOrder(RowLists pattern);

  RowLists rows;
  std::vector<std::size_t> order;
  /// For each row: those that it meets in the factor, and that go before it, or after it.
  RowLists earlier, later;
  std::size_t entries = 0;  ///< of one triangle, with the diagonal
};

/// Rounds each operation to `float` if it is asked to.
class StaticFactor {
 public:
  StaticFactor(const EliminationOrder& order, const double* values, bool single,
               double pivot_epsilon);

  void solve(const EliminationOrder& order, std::vector<double>& x, bool transposed) const;

  std::vector<double> pivots;
  /// The first step whose pivot was not positive, from 1.
  std::optional<std::size_t> first_not_positive;

 private:
  double rounded(double x) const { return single_ ? static_cast<float>(x) : x; }

  bool single_;
  std::vector<std::vector<double>> lower_, upper_;  ///< on `earlier` and `later`
};

}  // namespace sparsefuse_test::emulator
