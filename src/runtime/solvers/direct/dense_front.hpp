// A front while it is factored, and the product that updates it.
#pragma once

#include <cstdint>

#include "runtime/solvers/direct/ordering/adjacency.hpp"
#include "runtime/solvers/direct/wide_vectors.hpp"
#include "support/index_arithmetic.hpp"

namespace dsl::detail::direct {

/// It is column-major. Each column ends in zeros, so that a vector may start at any row.
template <class T>
struct DenseFront {
  static Index leading_for(Index order) {
    constexpr Index lanes = Wide<T>::lanes, conflicting = 512 / sizeof(T);
    const Index padded = (order + 2 * lanes - 2) / lanes * lanes;
    return padded % conflicting == 0 ? padded + 2 * lanes : padded;
  }
  static Index numbers_for(Index order) { return saturating_product(order, leading_for(order)); }

  DenseFront(T* memory, Index rows) : data(memory), order(rows), leading(leading_for(rows)) {}

  [[gnu::always_inline]] T* at(Index row, Index col) const { return data + row + col * leading; }

  T* data;
  Index order, leading;
};

/// c -= a b, within one front. Rows are rounded up to whole vectors.
template <class T>
struct FrontProduct {
  /// Below this, packing the operands costs BLAS more than it gains.
  bool suits_blas() const { return terms >= 24 && rows * cols >= 4096; }

  [[gnu::always_inline]] void subtract() const {
    Index col = 0;
    for (; col + 4 <= cols; col += 4) subtract_columns<4>(col);
    if (col + 2 <= cols) subtract_columns<2>(col), col += 2;
    if (col < cols) subtract_columns<1>(col);
  }

  T* c;
  const T *a, *b;
  Index rows, cols, terms;
  Index leading, b_term_stride, b_col_stride;

 private:
  using W = Wide<T>;

  template <int Cols>
  [[gnu::always_inline]] void subtract_columns(Index col) const {
    Index row = 0;
    for (; row + W::lanes < rows; row += 2 * W::lanes) subtract_tile<2, Cols>(row, col);
    if (row < rows) subtract_tile<1, Cols>(row, col);
  }

  template <int Vectors, int Cols>
  [[gnu::always_inline]] void subtract_tile(Index row, Index col) const {
    typename W::Vector sums[Cols][Vectors] = {};
    const T *left = a + row, *right = b + col * b_col_stride;
    for (Index term = 0; term < terms; ++term) {
#pragma GCC unroll 4
      for (int j = 0; j < Cols; ++j) {
        for (int v = 0; v < Vectors; ++v) {
          sums[j][v] += W::at(left + term * leading + v * W::lanes) *
                        right[term * b_term_stride + j * b_col_stride];
        }
      }
    }
    T* const tile = c + row + col * leading;
    const Index stride = leading;
#pragma GCC unroll 4
    for (int j = 0; j < Cols; ++j) {
      for (int v = 0; v < Vectors; ++v) W::at(tile + j * stride + v * W::lanes) -= sums[j][v];
    }
  }
};

/// Threads share a large update in tiles of this order. Each is one call into BLAS on one thread,
/// so the bits do not depend on their number.
inline constexpr Index front_tile = 256;

/// How many multiply-adds of an update count as one simple operation, in choosing threads.
inline constexpr double terms_per_operation = 16;

/// Eliminates the first `pivots` columns of the lower triangle, and may spoil the upper. Returns
/// how many had a positive, finite pivot.
template <class T>
Index eliminate_cholesky(DenseFront<T> front, Index pivots);

enum class Pivoting : std::uint8_t {
  partial,  ///< a pivot is large for its column
  rook,     ///< and for its row, which bounds the growth of entries, but is slow
};

/// Eliminates as many of the first `candidates` columns as have a large enough pivot among the
/// first `candidates` rows, and returns their number. It moves those rows and columns to the start,
/// and their names with them.
template <class T>
Index eliminate_lu(DenseFront<T> front, Index candidates, Pivoting pivoting, Node* row_names,
                   Node* col_names);

}  // namespace dsl::detail::direct
