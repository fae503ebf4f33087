// Eigen's matrices as tensors, and tensors as Eigen's maps. Only this header needs Eigen 3.4.
#pragma once

#if __has_include(<Eigen/SparseCore>)
#include <Eigen/SparseCore>
#else
#include <eigen3/Eigen/SparseCore>
#endif

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "dsl/detail/interop_calls.hpp"
#include "dsl/dsl.hpp"

namespace dsl {
namespace detail {

template <class Derived>
Derived* eigen_dense_type(const Eigen::DenseBase<Derived>&);
template <class Derived>
Derived* eigen_sparse_type(const Eigen::SparseMatrixBase<Derived>&);

template <class E>
concept EigenDense = requires(E& object) { detail::eigen_dense_type(object); };
template <class E>
concept EigenSparse = requires(E& object) { detail::eigen_sparse_type(object); };

/// Whether `E&&` is a temporary that takes its elements with it, unlike a block or a map.
template <class E, class Object = std::remove_cvref_t<E>>
concept EigenTemporary =
    !std::is_lvalue_reference_v<E> && std::is_base_of_v<typename Object::PlainObject, Object>;

/// Eigen gives a `const T*` for whatever must not be written, which makes the view read-only.
template <class E>
auto view_eigen_dense(E& object) {
  using T = typename E::Scalar;
  if constexpr (E::ColsAtCompileTime == 1) {
    return Vector<T>::view(object.data(), object.rows(), object.innerStride());
  } else {
    return Matrix<T>::view(object.data(), object.rows(), object.cols(), object.rowStride(),
                           object.colStride());
  }
}

template <class E>
auto copy_eigen_sparse(const E& object) {
  using T = typename E::Scalar;
  using I = std::common_type_t<typename E::StorageIndex, int>;
  Eigen::SparseMatrix<T, Eigen::RowMajor, I> rows(object);
  rows.makeCompressed();
  const auto entries = static_cast<std::size_t>(rows.nonZeros());
  return Sparse<T>::from_csr(
      rows.rows(), rows.cols(),
      std::span(rows.outerIndexPtr(), static_cast<std::size_t>(rows.rows()) + 1),
      std::span(rows.innerIndexPtr(), entries), std::span(rows.valuePtr(), entries));
}

/// A compressed matrix's own arrays. Those of a column-major one are the CSR of its transpose.
template <class E>
auto share_eigen_sparse(E& object) {
  using Result = Sparse<typename E::Scalar>;
  const Result outer_by_inner = Result::view_csr(
      object.outerSize(), object.innerSize(), std::as_const(object).outerIndexPtr(),
      std::as_const(object).innerIndexPtr(), object.valuePtr());
  if constexpr ((int{E::Flags} & Eigen::RowMajorBit) != 0) {
    return outer_by_inner;
  } else {
    const Type type{dtype_of<typename E::Scalar>, Kind::sparse, {1, object.rows(), object.cols()}};
    return Internals::wrap<Result>(
        reordered_view({WrittenOp::transpose}, type, Internals::term(outer_by_inner)));
  }
}

}  // namespace detail

/// The memory of a dense matrix, array, block, map or transpose, neither copied nor owned: a
/// `Vector` for a column vector, and else a `Matrix`. It is read-only if the object is const. A
/// temporary matrix is moved into the tensor, which would otherwise outlive it.
template <detail::EigenDense E>
auto view(E&& object) {
  using Object = std::remove_cvref_t<E>;
  static_assert((int{Object::Flags} & Eigen::DirectAccessBit) != 0 && requires { object.data(); },
                "dsl: this Eigen expression has no memory to view; use .eval()");
  if constexpr (detail::EigenTemporary<E>) {
    auto kept = std::make_shared<E>(std::forward<E>(object));
    const auto unowned = detail::view_eigen_dense(*kept);
    return detail::Internals::wrap<std::remove_const_t<decltype(unowned)>>(
        detail::borrow(*detail::Internals::term(unowned), detail::UsedBy::its_device,
                       [kept]() mutable { kept.reset(); }));
  } else {
    return detail::view_eigen_dense(object);
  }
}

/// A `Sparse` that shares the arrays of a compressed matrix, and is read-only if that is const or
/// column-major. Of a temporary matrix or an expression it is a copy. Of any other sparse object it
/// is a read-only copy, since a write would not reach the object.
template <detail::EigenSparse E>
auto view(E&& object) {
  using Object = std::remove_cvref_t<E>;
  using Result = Sparse<typename Object::Scalar>;
  constexpr bool may_be_compressed = (int{Object::Flags} & Eigen::CompressedAccessBit) != 0;
  if constexpr (may_be_compressed && !detail::EigenTemporary<E> &&
                detail::IndexType<typename Object::StorageIndex>) {
    // A sparse vector has no offsets, and those of a block of later rows do not start at 0.
    const auto* offsets = std::as_const(object).outerIndexPtr();
    if (object.isCompressed() && offsets != nullptr && offsets[0] == 0)
      return detail::share_eigen_sparse(object);
  }
  const Result copy = detail::copy_eigen_sparse(object);
  if constexpr (!detail::EigenTemporary<E> &&
                (may_be_compressed || (int{Object::Flags} & Eigen::LvalueBit) != 0)) {
    return detail::Internals::wrap<Result>(detail::as_read_only(*detail::Internals::term(copy)));
  } else {
    return copy;
  }
}

/// A map of a CPU tensor's memory, valid while that storage lives.
template <AnyTensor Tensor>
  requires(Tensor::kind == detail::Kind::vector)
auto to_eigen(const Tensor& vector) {
  using T = typename Tensor::value_type;
  const detail::Term& term = *detail::Internals::term(vector);
  detail::check_on_host("to_eigen", term);
  using Stride = Eigen::InnerStride<>;
  return Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, 1>, Eigen::Unaligned, Stride>(
      vector.data(), vector.size(), Stride(term.array.layout.row));
}

/// Likewise, with the tensor's own strides.
template <AnyTensor Tensor>
  requires(Tensor::kind == detail::Kind::matrix)
auto to_eigen(const Tensor& matrix) {
  using T = typename Tensor::value_type;
  detail::check_on_host("to_eigen", *detail::Internals::term(matrix));
  using Plain = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<Plain, Eigen::Unaligned, Stride>(
      matrix.data(), matrix.rows(), matrix.cols(),
      Stride(matrix.row_stride(), matrix.col_stride()));
}

/// Likewise, row-major. The values are always shared. The indices, which must not be written, are
/// too if they have the width of `I`, and are otherwise a copy that the tensor keeps.
template <detail::IndexType I = int, class T>
auto to_eigen(const Sparse<T>& matrix) {
  const detail::Term& term = *detail::Internals::term(matrix);
  detail::check_on_host("to_eigen", term);
  const auto [offsets, cols] = detail::csr_indices("to_eigen", term, sizeof(I) == 8);
  return Eigen::Map<Eigen::SparseMatrix<T, Eigen::RowMajor, I>>(
      matrix.rows(), matrix.cols(), matrix.nnz(), static_cast<I*>(const_cast<void*>(offsets)),
      static_cast<I*>(const_cast<void*>(cols)), matrix.data());
}

}  // namespace dsl
