// Dense tensors. New ones are row-major, and strides count elements.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "dsl/detail/tensor.hpp"

namespace dsl {

/// One number that plans can read and write: the way to vary a number between runs.
template <class T>
class Scalar : public detail::Tensor<Scalar<T>, T, detail::Kind::scalar> {
  using Base = detail::Tensor<Scalar, T, detail::Kind::scalar>;

 public:
  using Base::Base;
  Scalar() = default;
  /// New storage that holds `value`.
  explicit Scalar(detail::NumberFor<T> value, Device device = cpu())
      : Base(detail::dense_filled(Base::type_with(1, 1, 1), double{value}, device)) {}
  Scalar(const Scalar&) = default;
  Scalar& operator=(const Scalar&) & = default;

  /// On a GPU, this waits for the work that computes it.
  T value() const { return static_cast<T>(detail::scalar_value(*this->term())); }

  /// Writes in place, so that expressions and plans see the new value.
  void set(detail::NumberFor<T> value) const { detail::set_scalar(*this->term(), double{value}); }
};

template <class T>
  requires(!AnyExpression<T>)
Scalar(T, Device = cpu()) -> Scalar<T>;

/// A column of n elements.
template <class T>
class Vector : public detail::Tensor<Vector<T>, T, detail::Kind::vector> {
  using Base = detail::Tensor<Vector, T, detail::Kind::vector>;

 public:
  using Base::Base;
  Vector() = default;
  /// From its elements, on the CPU.
  Vector(std::initializer_list<detail::NumberFor<T>> values)
      : Base(detail::dense_from_rows(Base::type_with(1, static_cast<Index>(values.size()), 1),
                                     {{values.begin(), values.size()}})) {}
  Vector(const Vector&) = default;
  Vector& operator=(const Vector&) & = default;

  /// Every element is 0.
  static Vector zeros(Index n, Device device = cpu()) { return full(n, 0, device); }

  /// Every element is `value`.
  static Vector full(Index n, detail::NumberFor<T> value, Device device = cpu()) {
    return Vector(detail::dense_filled(Base::type_with(1, n, 1), double{value}, device));
  }

  /// Uniform in [-1, 1), and the same on every device.
  static Vector random(Index n, std::uint64_t seed, Device device = cpu()) {
    return Vector(detail::dense_random(Base::type_with(1, n, 1), seed, device));
  }

  /// Standard normal, and the same on every device.
  static Vector randn(Index n, std::uint64_t seed, Device device = cpu()) {
    return Vector(detail::dense_normal(Base::type_with(1, n, 1), seed, device));
  }

  /// The caller's memory, neither copied nor owned. Over `const T*` it is read-only.
  static Vector view(detail::ViewPointer<T> data, Index n, Index stride = 1,
                     Device device = cpu()) {
    return Vector(detail::dense_view(Base::type_with(1, n, 1), data.address, {0, 0, stride, 1},
                                     data.read_only, device));
  }

  /// A checked reference.
  T& operator()(Index i) const { return this->element(0, i, 0); }

  /// A view of the `n` elements that start at `i`.
  Vector segment(Index i, Index n) const {
    return this->template part<Vector>(detail::WrittenOp::block, detail::attr::Block{i, 0, n, 1});
  }
};

template <class T>
  requires(!AnyExpression<T>)
Vector(std::initializer_list<T>) -> Vector<T>;

/// An m x n dense matrix.
template <class T>
class Matrix : public detail::Tensor<Matrix<T>, T, detail::Kind::matrix> {
  using Base = detail::Tensor<Matrix, T, detail::Kind::matrix>;

 public:
  using Base::Base;
  Matrix() = default;
  /// From its rows, on the CPU.
  Matrix(std::initializer_list<std::initializer_list<detail::NumberFor<T>>> rows)
      : Base(from_rows(rows)) {}
  Matrix(const Matrix&) = default;
  Matrix& operator=(const Matrix&) & = default;

  /// Every element is 0.
  static Matrix zeros(Index m, Index n, Device device = cpu()) { return full(m, n, 0, device); }

  /// Every element is `value`.
  static Matrix full(Index m, Index n, detail::NumberFor<T> value, Device device = cpu()) {
    return Matrix(detail::dense_filled(Base::type_with(1, m, n), double{value}, device));
  }

  /// Uniform in [-1, 1), and the same on every device.
  static Matrix random(Index m, Index n, std::uint64_t seed, Device device = cpu()) {
    return Matrix(detail::dense_random(Base::type_with(1, m, n), seed, device));
  }

  /// Standard normal, and the same on every device.
  static Matrix randn(Index m, Index n, std::uint64_t seed, Device device = cpu()) {
    return Matrix(detail::dense_normal(Base::type_with(1, m, n), seed, device));
  }

  /// 1 on the diagonal, and 0 elsewhere.
  static Matrix identity(Index n, Device device = cpu()) {
    return Matrix(detail::dense_identity(Base::type_with(1, n, n), device));
  }

  /// The caller's memory, neither copied nor owned. Over `const T*` it is read-only.
  static Matrix view(detail::ViewPointer<T> data, Index m, Index n, Index row_stride,
                     Index col_stride, Device device = cpu()) {
    return Matrix(detail::dense_view(Base::type_with(1, m, n), data.address,
                                     {0, 0, row_stride, col_stride}, data.read_only, device));
  }

  /// The elements from one row to the next.
  Index row_stride() const { return this->term()->array.layout.row; }
  /// The elements from one column to the next.
  Index col_stride() const { return this->term()->array.layout.col; }

  /// A checked reference.
  T& operator()(Index i, Index j) const { return this->element(0, i, j); }

  /// A view of the `m` x `n` part that starts at row `i` and column `j`.
  Matrix block(Index i, Index j, Index m, Index n) const {
    return this->template part<Matrix>(detail::WrittenOp::block, detail::attr::Block{i, j, m, n});
  }

  /// A view of column `j`.
  Vector<T> col(Index j) const {
    return this->template part<Vector<T>>(detail::WrittenOp::block,
                                          detail::attr::Block{0, j, this->rows(), 1});
  }

 private:
  static detail::TermPtr from_rows(
      std::initializer_list<std::initializer_list<detail::NumberFor<T>>> rows) {
    std::vector<detail::Values> lists;
    for (const auto& row : rows) lists.push_back({row.begin(), row.size()});
    const auto cols = static_cast<Index>(lists.empty() ? 0 : lists.front().size);
    return detail::dense_from_rows(Base::type_with(1, static_cast<Index>(rows.size()), cols),
                                   lists);
  }
};

template <class T>
Matrix(std::initializer_list<std::initializer_list<T>>) -> Matrix<T>;

/// b dense matrices of m x n.
template <class T>
class Batch : public detail::Tensor<Batch<T>, T, detail::Kind::batch> {
  using Base = detail::Tensor<Batch, T, detail::Kind::batch>;

 public:
  using Base::Base;
  Batch() = default;
  Batch(const Batch&) = default;
  Batch& operator=(const Batch&) & = default;

  /// Every element is 0.
  static Batch zeros(Index b, Index m, Index n, Device device = cpu()) {
    return full(b, m, n, 0, device);
  }

  /// Every element is `value`.
  static Batch full(Index b, Index m, Index n, detail::NumberFor<T> value, Device device = cpu()) {
    return Batch(detail::dense_filled(Base::type_with(b, m, n), double{value}, device));
  }

  /// Uniform in [-1, 1), and the same on every device.
  static Batch random(Index b, Index m, Index n, std::uint64_t seed, Device device = cpu()) {
    return Batch(detail::dense_random(Base::type_with(b, m, n), seed, device));
  }

  /// Standard normal, and the same on every device.
  static Batch randn(Index b, Index m, Index n, std::uint64_t seed, Device device = cpu()) {
    return Batch(detail::dense_normal(Base::type_with(b, m, n), seed, device));
  }

  /// The caller's memory, neither copied nor owned. Over `const T*` it is read-only.
  static Batch view(detail::ViewPointer<T> data, Index b, Index m, Index n, Index batch_stride,
                    Index row_stride, Index col_stride, Device device = cpu()) {
    return Batch(detail::dense_view(Base::type_with(b, m, n), data.address,
                                    {0, batch_stride, row_stride, col_stride}, data.read_only,
                                    device));
  }

  /// The elements from one matrix to the next.
  Index batch_stride() const { return this->term()->array.layout.batch; }
  /// The elements from one row to the next.
  Index row_stride() const { return this->term()->array.layout.row; }
  /// The elements from one column to the next.
  Index col_stride() const { return this->term()->array.layout.col; }

  /// A checked reference.
  T& operator()(Index k, Index i, Index j) const { return this->element(k, i, j); }

  /// A view of matrix `k`.
  Matrix<T> operator[](Index k) const {
    return this->template part<Matrix<T>>(detail::WrittenOp::slice, detail::attr::Member{k});
  }

  /// A view of the same `m` x `n` part of every matrix.
  Batch block(Index i, Index j, Index m, Index n) const {
    return this->template part<Batch>(detail::WrittenOp::block, detail::attr::Block{i, j, m, n});
  }

  /// A view of column `j` of every matrix.
  Batch col(Index j) const { return block(0, j, this->rows(), 1); }
};

}  // namespace dsl
