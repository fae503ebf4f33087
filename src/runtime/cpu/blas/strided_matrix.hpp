// A matrix with any strides, whether LAPACK can take it, and copies from one layout to another.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "codegen/prelude/lanes.hpp"
#include "codegen/prelude/transposes.hpp"
#include "graph/sizes/layouts.hpp"
#include "runtime/backend.hpp"
#include "runtime/blas_matrix.hpp"

namespace dsl::detail {

inline constexpr Index most_lapack_extent = std::numeric_limits<int>::max();

template <class T>
struct StridedMatrix {
  T* data;
  Index rows, cols, row_stride, col_stride;

  static StridedMatrix of(const BoundOperand& operand, Index batch) {
    return {operand.as<T>() + batch * operand.layout.batch, operand.shape.rows, operand.shape.cols,
            operand.layout.row, operand.layout.col};
  }

  static StridedMatrix packed(T* data, Index rows, Index cols) {
    return {data, rows, cols, 1, rows};
  }

  T& operator()(Index i, Index j) const { return data[i * row_stride + j * col_stride]; }
  StridedMatrix transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  StridedMatrix block(Index i, Index j, Index m, Index n) const {
    return {&(*this)(i, j), std::min(m, rows - i), std::min(n, cols - j), row_stride, col_stride};
  }

  bool column_major() const {
    const auto leading = leading_of_columns(rows, cols, row_stride, col_stride);
    return leading && *leading <= most_lapack_extent;
  }
  /// Whether LAPACK can work on it, or on its transpose, where it lies.
  bool suits_lapack() const { return column_major() || transposed().column_major(); }
  /// Itself or its transpose, whichever is column-major.
  StridedMatrix stored() const { return column_major() ? *this : transposed(); }
  int leading() const { return static_cast<int>(cols == 1 ? rows : col_stride); }

  BlasMatrix<T> for_blas() const {
    return {data, static_cast<int>(rows), static_cast<int>(cols), static_cast<int>(row_stride),
            static_cast<int>(col_stride)};
  }

  /// Whether a loop over rows is the better inner loop.
  bool runs_down() const {
    return cols == 1 || (rows > 1 && std::abs(row_stride) <= std::abs(col_stride));
  }
};

/// Transposing goes tile by tile, so that each cache line is used up while it is at hand. Larger
/// tiles would evict their own lines when a stride is a power of two.
inline constexpr Index transposing_tile = 8;

/// A whole tile, from rows `from_stride` apart to columns `to_stride` apart.
template <class T>
void transpose_tile(const T* from, Index from_stride, T* to, Index to_stride) {
  constexpr int side = std::min<int>(prelude::width<T>, transposing_tile);
  using Vectors = prelude::VectorOf<T, side * sizeof(T)>;
  for (Index j = 0; j < transposing_tile; j += side) {
    for (Index i = 0; i < transposing_tile; i += side) {
      std::array<typename Vectors::Aligned, side> square;
      for (int l = 0; l < side; ++l)
        std::memcpy(&square[l], from + (i + l) * from_stride + j, sizeof square[l]);
      prelude::transpose_vectors(square.data());
      for (int l = 0; l < side; ++l)
        std::memcpy(to + (j + l) * to_stride + i, &square[l], sizeof square[l]);
    }
  }
}

template <class T>
void copy_matrix(StridedMatrix<T> from, StridedMatrix<T> to) {
  if (!to.runs_down()) {
    from = from.transposed();
    to = to.transposed();
  }
  if (from.row_stride == 1 && to.row_stride == 1) {
    for (Index j = 0; j < to.cols; ++j) std::copy_n(&from(0, j), to.rows, &to(0, j));
    return;
  }
  const bool crosses = from.col_stride == 1 && to.row_stride == 1;
  for (Index left = 0; left < to.cols; left += transposing_tile) {
    const Index right = std::min(to.cols, left + transposing_tile);
    for (Index top = 0; top < to.rows; top += transposing_tile) {
      const Index bottom = std::min(to.rows, top + transposing_tile);
      if (crosses && bottom - top == transposing_tile && right - left == transposing_tile) {
        transpose_tile(&from(top, left), from.row_stride, &to(top, left), to.col_stride);
        continue;
      }
      for (Index j = left; j < right; ++j) {
        for (Index i = top; i < bottom; ++i) to(i, j) = from(i, j);
      }
    }
  }
}

template <class T>
void fill_matrix(StridedMatrix<T> matrix, T value) {
  if (!matrix.runs_down()) matrix = matrix.transposed();
  for (Index j = 0; j < matrix.cols; ++j) {
    if (matrix.row_stride == 1) {
      std::fill_n(&matrix(0, j), matrix.rows, value);
    } else {
      for (Index i = 0; i < matrix.rows; ++i) matrix(i, j) = value;
    }
  }
}

/// Copies the lower triangle of a square matrix, and sets the rest of `to` to 0.
template <class T>
void copy_lower_triangle(StridedMatrix<T> from, StridedMatrix<T> to) {
  const Index n = to.rows;
  for (Index first = 0; first < n; first += transposing_tile) {
    const Index last = std::min(n, first + transposing_tile), width = last - first;
    for (Index i = first; i < last; ++i) {
      for (Index j = first; j < last; ++j) to(i, j) = j <= i ? from(i, j) : T{0};
    }
    // The rest of this band of columns, or of rows, whichever lies together.
    if (to.runs_down()) {
      if (first > 0) fill_matrix(to.block(0, first, first, width), T{0});
      if (last < n) copy_matrix(from.block(last, first, n, width), to.block(last, first, n, width));
    } else {
      if (first > 0)
        copy_matrix(from.block(first, 0, width, first), to.block(first, 0, width, first));
      if (last < n) fill_matrix(to.block(first, last, width, n), T{0});
    }
  }
}

template <class T>
void transpose_in_place(StridedMatrix<T> square) {
  const Index n = square.rows;
  for (Index left = 0; left < n; left += transposing_tile) {
    const Index right = std::min(n, left + transposing_tile);
    for (Index top = left; top < n; top += transposing_tile) {
      const Index bottom = std::min(n, top + transposing_tile);
      for (Index j = left; j < right; ++j) {
        for (Index i = std::max(top, j + 1); i < bottom; ++i) std::swap(square(i, j), square(j, i));
      }
    }
  }
}

/// Transposes an upper triangular matrix in place.
template <class T>
void move_upper_triangle_down(StridedMatrix<T> square) {
  const Index n = square.rows;
  for (Index first = 0; first < n; first += transposing_tile) {
    const Index last = std::min(n, first + transposing_tile), width = last - first;
    transpose_in_place(square.block(first, first, width, width));
    if (last == n) break;
    const StridedMatrix<T> right = square.block(first, last, width, n);
    copy_matrix(right.transposed(), square.block(last, first, n, width));
    fill_matrix(right, T{0});
  }
}

template <class T>
void swap_matrix_rows(StridedMatrix<T> matrix, Index one, Index other) {
  if (one == other) return;
  for (Index j = 0; j < matrix.cols; ++j) std::swap(matrix(one, j), matrix(other, j));
}

}  // namespace dsl::detail
