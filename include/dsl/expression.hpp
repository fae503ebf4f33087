// The members that every tensor and expression has.
#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include "dsl/detail/fwd.hpp"
#include "dsl/detail/term.hpp"
#include "dsl/indices.hpp"

namespace dsl {

/// The positions that a sparse matrix does not store: `!S`, for `a.mask(!S)`.
template <class Mask>
struct Complement {
  Mask mask;
};

/// The base of tensors, of `Lazy` and of every expression. Its members compute nothing, unless
/// they say so.
template <class Derived, class T, detail::Kind K>
class Expression : public detail::ExpressionTag {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double> || detail::Is16Bit<T>,
                "dsl: the element type must be float or double, or dsl::bfloat16 or dsl::half");

  using Kind = detail::Kind;
  using WrittenOp = detail::WrittenOp;

 public:
  /// `float`, `double`, `bfloat16` or `half`.
  using value_type = T;
  /// Which of the six tensor classes it runs into; `ResultOf` names that class.
  static constexpr Kind kind = K;

  /// Of each matrix; a vector is a column.
  Index rows() const { return shape().rows; }
  /// Of each matrix; 1 for a vector.
  Index cols() const { return shape().cols; }
  /// 1 for anything that is not a batch.
  Index batch_size() const { return shape().batch; }

  /// The length of a vector.
  Index size() const {
    static_assert(K == Kind::vector, "dsl: size() is for vectors; use rows() and cols()");
    return rows();
  }

  /// The stored entries of one sparse matrix. On an expression, this builds the pattern.
  Index nnz() const {
    static_assert(detail::is_sparse(K), "dsl: nnz() needs a sparse operand");
    return detail::entry_count(detail::Internals::term(self()));
  }

  /// The row of each stored entry, in CSR order. On an expression, this builds the pattern.
  Indices row_indices() const { return csr_array(detail::CsrArray::row_indices); }
  /// The column of each.
  Indices col_indices() const { return csr_array(detail::CsrArray::col_indices); }
  /// Where each row's entries start, and then their number.
  Indices row_offsets() const { return csr_array(detail::CsrArray::row_offsets); }

  /// Runs a scalar expression.
  T value() const {
    static_assert(K == Kind::scalar, "dsl: value() needs a scalar expression, such as sum(a)");
    return detail::TensorFor<T, K>(self()).value();
  }

  /// The same operand, with a name for reports and errors.
  auto named(std::string_view name) const {
    return detail::Internals::wrap<Lazy<detail::TensorFor<T, K>>>(
        detail::with_name(*detail::Internals::term(self()), name));
  }

  /// The transpose, of each matrix in a batch.
  auto t() const { return detail::write_op<WrittenOp::transpose>({}, self()); }

  /// The same values as a dense operand.
  auto dense() const { return detail::write_op<WrittenOp::dense>({}, self()); }

  /// The same values in another element type, rounded once to nearest even.
  template <class U>
  auto cast() const {
    return detail::make_expr<detail::ApplyAs<WrittenOp::cast, U, K>>(detail::dtype_of<U>, self());
  }

  /// This operand at the stored positions of `pattern`, whatever values that holds.
  template <AnyExpression Mask>
  auto mask(const Mask& pattern) const {
    static_assert(detail::is_sparse(Mask::kind), "dsl: a mask must be sparse");
    static_assert(K != Kind::scalar, "dsl: a scalar cannot be masked; use s * ones_like(S)");
    return detail::make_expr<detail::Apply<WrittenOp::mask>>({}, self(), pattern);
  }

  /// This sparse operand outside the stored positions of `S`, given as `!S`.
  template <class Mask>
  auto mask(const Complement<Mask>& outside) const {
    static_assert(detail::is_sparse(K), "dsl: mask(!S) needs a sparse operand");
    return detail::make_expr<detail::Apply<WrittenOp::mask_out>>({}, self(), outside.mask);
  }

  /// The stored values as a vector, sorted by row, then column.
  auto values() const {
    static_assert(detail::is_sparse(K), "dsl: values() needs a sparse operand");
    return detail::write_op<WrittenOp::values>(detail::attr::Entries{nnz()}, self());
  }

  /// This pattern, with values from a vector (or a batch of columns).
  template <AnyExpression Values>
  auto with_values(const Values& values) const {
    static_assert(detail::is_sparse(K), "dsl: with_values() needs a sparse operand");
    static_assert(Values::kind == Kind::vector || Values::kind == Kind::batch,
                  "dsl: with_values() takes a vector");
    return detail::make_expr<detail::Apply<WrittenOp::with_values>>(detail::attr::Entries{nnz()},
                                                                    values, self());
  }

  /// The `m` x `n` part that starts at row `i` and column `j`.
  auto block(Index i, Index j, Index m, Index n) const {
    static_assert(K >= Kind::matrix, "dsl: block() needs a matrix or a batch");
    return detail::write_op<WrittenOp::block>(detail::attr::Block{i, j, m, n}, self());
  }

  /// Row `i`, as a 1 x n matrix.
  auto row(Index i) const { return self().block(i, 0, 1, cols()); }

  /// Column `j`, as a dense vector (or a batch of columns).
  auto col(Index j) const {
    constexpr Kind column = detail::is_batch(K) ? Kind::batch : Kind::vector;
    return detail::make_expr<detail::ApplyAs<WrittenOp::relabel, T, column>>(
        column, block(0, j, rows(), 1).dense());
  }

  /// The `n` elements of a vector that start at `i`.
  auto segment(Index i, Index n) const {
    static_assert(K == Kind::vector, "dsl: segment() needs a vector");
    return detail::write_op<WrittenOp::block>(detail::attr::Block{i, 0, n, 1}, self());
  }

  /// Matrix `k` of a batch.
  auto operator[](Index k) const {
    static_assert(detail::is_batch(K), "dsl: [k] needs a batch; elements are read with (i, j)");
    return detail::write_op<WrittenOp::slice>(detail::attr::Member{k}, self());
  }

 private:
  const Derived& self() const { return static_cast<const Derived&>(*this); }
  detail::Shape shape() const { return detail::Internals::signature(self()).shape; }
  Indices csr_array(detail::CsrArray array) const {
    static_assert(detail::is_sparse(K), "dsl: only a sparse operand has indices and offsets");
    return detail::csr_array(detail::Internals::term(self()), array);
  }
};

/// The positions that `pattern` does not store.
template <AnyExpression Mask>
Complement<Mask> operator!(const Mask& pattern) {
  static_assert(detail::is_sparse(Mask::kind), "dsl: !S needs a sparse S");
  return {pattern};
}

}  // namespace dsl
