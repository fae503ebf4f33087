// Operations on the rows that a list of indices names. An index past an extent is an `IndexError`,
// and a list of the wrong length a `ShapeError`, where the expression is written.
#pragma once

#include "dsl/detail/tensor.hpp"
#include "dsl/indices.hpp"
#include "dsl/lazy.hpp"

namespace dsl {
namespace detail {

/// `op` is `take_rows` or `take_cols`.
TermPtr write_take(WrittenOp op, const TermPtr& a, const Indices& ids);
TermPtr write_scatter(const TermPtr& a, const Indices& ids, Index rows, Reduce how);
TermPtr write_segment_softmax(const TermPtr& a, const Indices& ids);
TermPtr write_assembly(const TermPtr& elements, const Indices& row_dofs, const Indices& col_dofs,
                       Index rows, Index cols);

constexpr bool has_dense_rows(Kind kind) { return kind != Kind::scalar && !is_sparse(kind); }

}  // namespace detail

/// Those rows, in any order and with repeats.
template <AnyExpression A>
auto take_rows(const A& a, const Indices& ids, detail::YieldsToUsers auto...) {
  using namespace detail;
  static_assert(A::kind != Kind::scalar, "dsl: take_rows() needs rows; a scalar has none");
  using Result = std::conditional_t<AnyTensor<A> && has_dense_rows(A::kind), RowsOf<ResultOf<A>>,
                                    Lazy<ResultOf<A>>>;
  return Internals::wrap<Result>(write_take(WrittenOp::take_rows, Internals::term(a), ids));
}

/// Those columns.
template <AnyExpression A>
auto take_cols(const A& a, const Indices& ids, detail::YieldsToUsers auto...) {
  using namespace detail;
  static_assert(A::kind != Kind::scalar, "dsl: take_cols() needs columns; a scalar has none");
  using Result =
      TensorFor<typename A::value_type, A::kind == Kind::vector ? Kind::matrix : A::kind>;
  return Internals::wrap<Lazy<Result>>(write_take(WrittenOp::take_cols, Internals::term(a), ids));
}

/// `n` rows, of which row i combines the rows e of `a` that have `ids[e] == i`. A row that gets
/// none is 0.
template <AnyExpression A>
auto scatter_rows(const A& a, const Indices& ids, Index n, Reduce how,
                  detail::YieldsToUsers auto...) {
  static_assert(detail::has_dense_rows(A::kind), "dsl: scatter_rows() needs dense rows");
  return detail::Internals::wrap<Lazy<ResultOf<A>>>(
      detail::write_scatter(detail::Internals::term(a), ids, n, how));
}

/// The same, by their sum.
template <AnyExpression A>
auto scatter_rows(const A& a, const Indices& ids, Index n, detail::YieldsToUsers auto...) {
  return dsl::scatter_rows(a, ids, n, Reduce::sum);
}

/// In each column, the softmax over the rows that have the same index.
template <AnyExpression A>
auto segment_softmax(const A& a, const Indices& ids, detail::YieldsToUsers auto...) {
  static_assert(detail::has_dense_rows(A::kind), "dsl: segment_softmax() needs dense rows");
  return detail::Internals::wrap<Lazy<ResultOf<A>>>(
      detail::write_segment_softmax(detail::Internals::term(a), ids));
}

/// The `m` x `n` sparse sum of a batch of k x l matrices: element (i, j) of matrix e goes to row
/// `row_dofs[e k + i]` and column `col_dofs[e l + j]`. The pattern is found at once, and
/// remembered.
template <AnyExpression A>
auto assemble(const A& elements, const Indices& row_dofs, const Indices& col_dofs, Index m, Index n,
              detail::YieldsToUsers auto...) {
  static_assert(A::kind == detail::Kind::batch, "dsl: assemble() needs a dense batch");
  return detail::Internals::wrap<Lazy<Sparse<typename A::value_type>>>(
      detail::write_assembly(detail::Internals::term(elements), row_dofs, col_dofs, m, n));
}

/// The same for square matrices, whose rows and columns have the same indices.
template <AnyExpression A>
auto assemble(const A& elements, const Indices& dofs, Index n, detail::YieldsToUsers auto...) {
  return dsl::assemble(elements, dofs, dofs, n, n);
}

}  // namespace dsl
