// Rounding seldom leaves a large singular matrix, such as a graph's Laplacian, with a pivot of
// exactly 0. One counts as singular if cancellation has left a pivot few digits, and a trial solve
// then grows by nearly the reciprocal of the rounding. Neither sign is enough alone: a weakly held
// mesh has the first, and a triangular matrix, which is solved well, may have the second.
//
// This is for `double` only. In `float`, matrices that people do solve show both signs.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <vector>

#include "runtime/cpu/blas/strided_matrix.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/solvers/direct/front_schedule.hpp"

namespace dsl::detail::direct {

/// The product of a row's size and a column's is what an entry there is measured against.
struct LineSizes {
  LineSizes(const Pattern& pattern, const double* values, FactorKind kind)
      : of_rows(pattern.rows()), of_cols(pattern.rows()) {
    for (Index i = 0; i < pattern.rows(); ++i) {
      if (kind == FactorKind::cholesky) {
        of_rows[i] = of_cols[i] = std::sqrt(values[pattern.find(i, i)]);
        continue;
      }
      for (Index at = pattern.begin(i); at < pattern.end(i); ++at)
        of_rows[i] = std::max(of_rows[i], std::abs(values[at]));
      for (Index at = pattern.begin(i); at < pattern.end(i); ++at) {
        double& size = of_cols[pattern.column(at)];
        size = std::max(size, std::abs(values[at]) / of_rows[i]);
      }
    }
  }

  std::vector<double> of_rows, of_cols;
};

template <class Factor>
double growth_of_trial_solve(const Factor& factor, const FactorPlan& plan, const LineSizes& sizes) {
  const Index n = plan.tree.size();
  std::vector<double> b(n), x(n);
  for (Index i = 0; i < n; ++i)
    b[i] = sizes.of_rows[i] * static_cast<double>((i + 1) * 40503 % 65521) / 65521;
  const std::shared_ptr<void> workspace = allocate_host(Factor::solve_bytes(plan.tree, 1));
  factor.solve(plan, {b.data(), n, 1, 1, 1}, {x.data(), n, 1, 1, 1}, false,
               static_cast<std::byte*>(workspace.get()));
  double growth = 0;
  for (Index j = 0; j < n; ++j) {
    if (std::isnan(x[j])) return std::numeric_limits<double>::infinity();
    growth = std::max(growth, std::abs(x[j]) * sizes.of_cols[j]);
  }
  return growth;
}

/// The row of the pivot that shows a factored matrix to be singular, or `no_node`.
template <class Factor>
Node row_of_hidden_singularity(const Factor& factor, const FactorPlan& plan, const double* values,
                               FactorKind kind) {
  constexpr double rounding = 64 * std::numeric_limits<double>::epsilon(), doubtful = 1e-8;
  double largest = 0;
#pragma omp simd reduction(max : largest)
  for (Index at = 0; at < plan.pattern.entries(); ++at)
    largest = std::abs(values[at]) > largest ? std::abs(values[at]) : largest;
  double least = std::numeric_limits<double>::infinity();
  factor.for_each_pivot(plan, [&](Node, Node, double pivot) { least = std::min(least, pivot); });
  if (least > doubtful * largest) return no_node;

  const LineSizes sizes(plan.pattern, values, kind);
  Node weakest = no_node;
  least = doubtful;
  factor.for_each_pivot(plan, [&](Node row, Node col, double pivot) {
    const double share = pivot / sizes.of_rows[row] / sizes.of_cols[col];
    if (share <= least) std::tie(weakest, least) = std::pair(row, share);
  });
  const bool is_singular =
      weakest != no_node && growth_of_trial_solve(factor, plan, sizes) * rounding >= 1;
  return is_singular ? weakest : no_node;
}

}  // namespace dsl::detail::direct
