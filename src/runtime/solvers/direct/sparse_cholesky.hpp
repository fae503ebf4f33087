// The multifrontal Cholesky factor of one matrix.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/cpu/blas/strided_matrix.hpp"
#include "runtime/solvers/direct/front_schedule.hpp"
#include "runtime/solvers/direct/substitution.hpp"

namespace dsl::detail::direct {

template <class T>
class SparseCholesky {
 public:
  using Number = T;
  using Workspace = FrontWorkspace<T>;

  /// What it holds besides its panels.
  static Index extra_bytes(const FactorPlan& plan);
  static Index solve_bytes(const FrontTree& tree, Index width);

  explicit SparseCholesky(const FactorPlan& plan);

  /// Returns 0, or the row, from 1, whose pivot is not positive and finite.
  int factor(const FactorPlan& plan, const T* values, Workspace& workspace);
  /// For at most `widest_block` columns.
  void solve(const FactorPlan& plan, StridedMatrix<T> b, StridedMatrix<T> x, bool transposed,
             std::byte* workspace) const;
  double logdet(const FactorPlan& plan) const;

  /// Calls `visit(row, column, absolute value)` with what elimination left of each diagonal
  /// element.
  template <class Visit>
  void for_each_pivot(const FactorPlan& plan, const Visit& visit) const {
    const Nodes& order = plan.tree.row_order;
    for_each_on_diagonal(LowerTriangle<T>{plan.tree.structure, panels_.data()},
                         [&](Node at, double root) { visit(order[at], order[at], root * root); });
  }

 private:
  int factor_front(const FactorPlan& plan, Node front, const T* values, Workspace& workspace);

  std::vector<PanelStore<T>> stores_;  ///< one for each lane
  std::vector<const T*> panels_;
};

}  // namespace dsl::detail::direct
