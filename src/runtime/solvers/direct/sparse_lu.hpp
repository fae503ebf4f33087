// The LU factors of one matrix. Threshold pivoting lets errors grow more than partial pivoting
// does, so each solve checks its residual, and refines its solution if that is large.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/cpu/blas/strided_matrix.hpp"
#include "runtime/solvers/direct/lu_fronts.hpp"

namespace dsl::detail::direct {

template <class T>
class SparseLu {
 public:
  using Number = T;

  struct Workspace {
    static Index bytes_for(const FactorPlan& plan);
    explicit Workspace(const FactorPlan& plan);

    LuFronts<T> fronts;
    Numbers<T> scaled;
  };

  /// What it holds besides its panels.
  static Index extra_bytes(const FactorPlan& plan);
  static Index solve_bytes(const FrontTree& tree, Index width);

  explicit SparseLu(const FactorPlan& plan);

  /// The values must be finite. Returns 0, or a row, from 1, at which they proved singular.
  int factor(const FactorPlan& plan, const T* values, Workspace& workspace);
  /// For at most `widest_block` columns.
  void solve(const FactorPlan& plan, StridedMatrix<T> b, StridedMatrix<T> x, bool transposed,
             std::byte* workspace) const;
  double logdet(const FactorPlan& plan) const;

  /// Calls `visit(row, column, absolute value)` with each pivot that elimination may have changed.
  template <class Visit>
  void for_each_pivot(const FactorPlan& plan, const Visit& visit) const {
    for_each_on_diagonal(factors_.upper.view(), [&](Node at, double scaled) {
      const Node row = factors_.lower.order[at];
      if (!plan.tree.singletons.has_row(row))
        visit(row, factors_.upper.order[at], scaled / row_scales_[row]);
    });
  }

 private:
  template <Index Width>
  class Refinement;

  LuFactors<T> factors_;  ///< of the matrix with its rows scaled
  std::vector<T> values_, row_scales_;
  std::vector<double> row_norms_, column_norms_;
};

}  // namespace dsl::detail::direct
