// Banded matrices, whose rows repeat one another.
#pragma once

#include <dsl/dsl.hpp>
#include <vector>

#include "runtime/pattern.hpp"

namespace sparsefuse_test {

using dsl::Index;

/// The given diagonals, less the entries of every `gap`th column, with random values.
template <class T>
dsl::Sparse<T> broken_band(Index rows, Index cols, const std::vector<Index>& diagonals, Index gap) {
  std::vector<Index> is, js;
  for (Index i = 0; i < rows; ++i) {
    for (const Index diagonal : diagonals) {
      const Index j = i + diagonal;
      if (j < 0 || j >= cols || j % gap == gap - 1) continue;
      is.push_back(i);
      js.push_back(j);
    }
  }
  const auto values = dsl::Vector<T>::random(std::ssize(is), gap);
  return dsl::Sparse<T>::from_coo(rows, cols, is, js,
                                  std::vector<T>(values.data(), values.data() + values.size()));
}

template <class T>
const dsl::detail::Pattern& pattern_in(const dsl::Sparse<T>& matrix) {
  return *dsl::detail::Internals::term(matrix)->array.pattern;
}

}  // namespace sparsefuse_test
