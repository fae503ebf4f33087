// Sizes as estimates, for costs.
#pragma once

#include "graph/patterns/pattern_table.hpp"

namespace dsl::detail {

/// As much of a matrix as costs depend on.
struct MatrixSize {
  double batch = 1;
  double rows = 1;
  double cols = 1;
  double entries = 1;  ///< stored in each matrix of the batch
  bool sparse = false;
  LongestLines longest = {};

  double size() const { return batch * entries; }
};

/// The multiply-adds in one matrix of `a * b`, if entries are spread evenly.
inline double even_terms(const MatrixSize& a, const MatrixSize& b) {
  return a.entries * b.entries / a.cols;
}

/// The error of a two-word sum grows with the square of its length, so a `product_residual` takes
/// longer ones in three.
inline constexpr Index longest_two_word_sum = 32;

}  // namespace dsl::detail
