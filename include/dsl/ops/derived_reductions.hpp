// Reductions that are written in the others, and so are planned, fused and differentiated as they
// are.
#pragma once

#include <limits>

#include "dsl/gradients.hpp"
#include "dsl/ops/elementwise.hpp"
#include "dsl/ops/reductions.hpp"
#include "dsl/ops/structure.hpp"

namespace dsl {

/// The mean of each row, absent elements included, as a dense column.
template <AnyExpression A>
auto row_mean(const A& a, detail::YieldsToUsers auto...) {
  return dsl::row_sum(a) / a.cols();
}

/// The mean of each column, absent elements included, as a dense 1 x n matrix.
template <AnyExpression A>
auto col_mean(const A& a, detail::YieldsToUsers auto...) {
  return dsl::col_sum(a) / a.rows();
}

/// The smallest stored element of each row, as a dense column: inf for an empty row.
template <AnyExpression A>
auto row_min(const A& a, detail::YieldsToUsers auto...) {
  return -dsl::row_max(-a);
}

/// The largest stored element of each column, as a dense 1 x n matrix: -inf for an empty column.
template <AnyExpression A>
auto col_max(const A& a, detail::YieldsToUsers auto...) {
  static_assert(A::kind != detail::Kind::scalar, "dsl: col_max() needs columns; a scalar has none");
  return dsl::row_max(a.t()).t();
}

/// The smallest stored element of each column, as a dense 1 x n matrix: inf for an empty column.
template <AnyExpression A>
auto col_min(const A& a, detail::YieldsToUsers auto...) {
  return -dsl::col_max(-a);
}

/// The logarithm of the sum of the exponentials of each row's stored elements, with no overflow.
/// It is -inf for a row that is empty or all -inf.
template <AnyExpression A>
auto row_logsumexp(const A& a, detail::YieldsToUsers auto...) {
  const Lazy<ResultOf<A>>& shared = a;
  const Lazy shift =
      detail::write_map<detail::Function::finite_part>(dsl::row_max(dsl::detach(shared)));
  const Lazy total = [&] {
    if constexpr (detail::is_sparse(A::kind)) {
      return dsl::row_sum(dsl::exp(shared - shift).mask(shared));
    } else {
      return dsl::row_sum(dsl::exp(shared - shift));
    }
  }();
  // The `where` gives such a row a gradient of 0, as its softmax is.
  return dsl::where(total, dsl::log(total) + shift, -std::numeric_limits<double>::infinity());
}

/// The sum of the main diagonal: a scalar, or for a batch, one 1 x 1 matrix for each member.
template <AnyExpression A>
auto trace(const A& a, detail::YieldsToUsers auto...) {
  static_assert(A::kind >= detail::Kind::matrix, "dsl: trace() needs a matrix");
  if constexpr (detail::is_batch(A::kind)) {
    return dsl::col_sum(dsl::diagonal(a));
  } else {
    return dsl::sum(dsl::diagonal(a));
  }
}

}  // namespace dsl
