// Work that is large enough for several threads, and whose every element is known.
#pragma once

#include <algorithm>
#include <dsl/dsl.hpp>

#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {

inline bool is_filled_with(const dsl::Matrix<float>& matrix, float value) {
  return std::all_of(matrix.data(), matrix.data() + matrix.rows() * matrix.cols(),
                     [&](float element) { return element == value; });
}

/// Each width is a kernel of its own, and the transposed pattern is memoized on first use.
inline bool sums_four_neighbours(const dsl::Sparse<float>& ring, dsl::Index width, float value) {
  const auto X = dsl::Matrix<float>::full(ring.rows(), width, value);
  return is_filled_with(eval({.lowering = dsl::Lowering::jit}, ring.t() * X), 4 * value);
}

inline bool squares_ones_with_blas() {
  const auto ones = dsl::Matrix<float>::full(300, 300, 1);
  return is_filled_with(ones * ones, 300);
}

}  // namespace sparsefuse_test
