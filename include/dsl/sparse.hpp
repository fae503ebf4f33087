// Sparse tensors, in CSR form. A pattern never changes after it is made; values may.
#pragma once

#include <concepts>
#include <cstddef>
#include <vector>

#include "dsl/dense.hpp"
#include "dsl/indices.hpp"

namespace dsl {
namespace detail {

TermPtr sparse_from_coo(const Type& type, const Indices& rows, const Indices& cols,
                        const TermPtr& values);

/// A tensor as it is, or an expression after running it.
template <AnyExpression E>
TermPtr computed(const E& operand) {
  return in_memory(Internals::term(ResultOf<E>(operand)));
}

}  // namespace detail

/// The entries of a sparse matrix, sorted by row, then column.
template <class T>
struct Coo {
  std::vector<Index> rows;  ///< of each entry, from 0
  std::vector<Index> cols;  ///< likewise
  std::vector<T> values;    ///< stored zeros included
};

/// An m x n sparse matrix.
template <class T>
class Sparse : public detail::Tensor<Sparse<T>, T, detail::Kind::sparse> {
  using Base = detail::Tensor<Sparse, T, detail::Kind::sparse>;

 public:
  using Base::Base;
  Sparse() = default;
  Sparse(const Sparse&) = default;
  Sparse& operator=(const Sparse&) & = default;

  /// Copies entries given in any order. Duplicates are summed, and explicit zeros stay stored.
  static Sparse from_coo(Index m, Index n, detail::IndexList rows, detail::IndexList cols,
                         detail::ValueList<T> values, Device device = cpu()) {
    return Sparse(detail::sparse_from_coo(Base::type_with(1, m, n), rows, cols, values, device));
  }

  /// The same, from lists and a vector, on the vector's device. What is on a GPU stays there.
  template <std::same_as<Indices> List>
  static Sparse from_coo(Index m, Index n, const List& rows, const List& cols,
                         const Vector<T>& values) {
    return Sparse(detail::sparse_from_coo(Base::type_with(1, m, n), rows, cols,
                                          detail::Internals::term(values)));
  }

  /// As `from_coo`, with m + 1 offsets in place of the rows.
  static Sparse from_csr(Index m, Index n, detail::IndexList offsets, detail::IndexList cols,
                         detail::ValueList<T> values, Device device = cpu()) {
    return Sparse(detail::sparse_from_csr(Base::type_with(1, m, n), offsets, cols, values, device));
  }

  /// The caller's arrays, neither copied nor owned. They are checked to be in range, sorted and
  /// free of duplicates. Over `const T*` the values are read-only.
  template <detail::IndexType I>
  static Sparse view_csr(Index m, Index n, const I* offsets, const std::type_identity_t<I>* cols,
                         detail::ViewPointer<T> values, Device device = cpu()) {
    return Sparse(detail::sparse_view(Base::type_with(1, m, n), offsets, cols, sizeof(I) == 8,
                                      values.address, values.read_only, device));
  }

  /// The elements of `matrix` that are not zero, on its device.
  static Sparse from_dense(const Matrix<T>& matrix) { return from_dense(matrix, matrix.device()); }
  /// The same, placed on `device`.
  static Sparse from_dense(const Matrix<T>& matrix, Device device) {
    return Sparse(detail::sparse_from_nonzeros(*detail::Internals::term(matrix), device));
  }

  /// 1 on the diagonal, and nothing stored elsewhere.
  static Sparse identity(Index n, Device device = cpu()) {
    return Sparse(detail::sparse_identity(Base::type_with(1, n, n), device));
  }

  /// The value at a checked position: 0 where nothing is stored.
  T operator()(Index i, Index j) const {
    return static_cast<T>(detail::sparse_element(*this->term(), 0, i, j));
  }

  /// A view of the stored values, sorted by row, then column.
  Vector<T> values() const {
    return this->template part<Vector<T>>(detail::WrittenOp::values,
                                          detail::attr::Entries{this->nnz()});
  }

  /// A copy of the entries.
  Coo<T> to_coo() const {
    const auto count = static_cast<std::size_t>(this->nnz());
    Coo<T> coo{std::vector<Index>(count), std::vector<Index>(count), std::vector<T>(count)};
    detail::copy_entries(*this->term(), coo.rows.data(), coo.cols.data(), coo.values.data());
    return coo;
  }
};

/// b sets of values on one pattern, made by masking a batch.
template <class T>
class SparseBatch : public detail::Tensor<SparseBatch<T>, T, detail::Kind::sparse_batch> {
  using Base = detail::Tensor<SparseBatch, T, detail::Kind::sparse_batch>;

 public:
  using Base::Base;
  SparseBatch() = default;
  SparseBatch(const SparseBatch&) = default;
  SparseBatch& operator=(const SparseBatch&) & = default;

  /// The value at a checked position: 0 where nothing is stored.
  T operator()(Index k, Index i, Index j) const {
    return static_cast<T>(detail::sparse_element(*this->term(), k, i, j));
  }

  /// A view of matrix `k`.
  Sparse<T> operator[](Index k) const {
    return this->template part<Sparse<T>>(detail::WrittenOp::slice, detail::attr::Member{k});
  }

  /// A view of the stored values: b columns of `nnz()`.
  Batch<T> values() const {
    return this->template part<Batch<T>>(detail::WrittenOp::values,
                                         detail::attr::Entries{this->nnz()});
  }
};

/// Runs `a` at once, and returns it without its stored zeros.
template <AnyExpression E>
auto prune(const E& a) {
  static_assert(E::kind == detail::Kind::sparse || E::kind == detail::Kind::matrix,
                "dsl: prune() needs one matrix");
  return detail::Internals::wrap<Sparse<typename E::value_type>>(
      detail::pruned(detail::Internals::term(a)));
}

/// Runs `a` at once, and returns the `k` largest stored elements of each row, or all if it has
/// fewer. Ties go to the lower column, and NaN is larger than any number. A matrix that is made
/// from products and broadcasts is never stored.
template <AnyExpression E>
auto row_topk(const E& a, Index k, detail::YieldsToUsers auto...) {
  static_assert(E::kind != detail::Kind::scalar && !detail::is_batch(E::kind),
                "dsl: row_topk() needs one matrix");
  return detail::Internals::wrap<Sparse<typename E::value_type>>(
      detail::sparse_from_largest(detail::Internals::term(a), k));
}

/// Runs `a` at once, and returns the column of each row's largest stored element: the first of
/// ties, the first NaN if there is one, and -1 for an empty row.
template <AnyExpression E>
std::vector<Index> row_argmax(const E& a) {
  static_assert(E::kind != detail::Kind::scalar && !detail::is_batch(E::kind),
                "dsl: row_argmax() needs one matrix");
  return detail::argmax_of_rows(*detail::computed(a));
}

}  // namespace dsl
