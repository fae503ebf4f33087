// Generated batches of square matrices for the examples and the benchmarks. They are plain arrays,
// row by row and matrix after matrix, so that other libraries can take the very same ones.
#pragma once

#include <algorithm>
#include <cstddef>
#include <random>
#include <vector>

namespace batches {

/// Entries in [-1, 1), with n + 1 added to the diagonal, which makes each matrix well conditioned.
inline std::vector<double> diagonally_dominant(std::size_t count, std::size_t n) {
  std::mt19937 random;
  std::vector<double> elements(count * n * n);
  for (double& element : elements) element = static_cast<double>(random()) * 0x1p-31 - 1;
  for (std::size_t row = 0; row < count * n; ++row)
    elements[row * n + row % n] += static_cast<double>(n + 1);
  return elements;
}

/// Symmetric, with both triangles stored.
inline std::vector<double> positive_definite(std::size_t count, std::size_t n) {
  std::vector<double> elements = diagonally_dominant(count, n);
  for (std::size_t k = 0; k < count; ++k) {
    double* const matrix = elements.data() + k * n * n;
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < i; ++j) matrix[j * n + i] = matrix[i * n + j];
    }
  }
  return elements;
}

/// Well conditioned, but with the large entries shuffled off the diagonal, differently in each
/// matrix. The first entry is zero, so elimination without pivoting fails at once.
inline std::vector<double> needing_pivots(std::size_t count, std::size_t n) {
  std::vector<double> elements = diagonally_dominant(count, n);
  std::mt19937 random;
  for (std::size_t k = 0; n > 1 && k < count; ++k) {
    double* const matrix = elements.data() + k * n * n;
    for (std::size_t i = n - 1; i > 0; --i)  // Sattolo's shuffle, which leaves no row in place
      std::swap_ranges(matrix + i * n, matrix + (i + 1) * n, matrix + random() % i * n);
    matrix[0] = 0;
  }
  return elements;
}

/// Zeroes what lies above the diagonals, where most libraries leave their input beside a factor.
inline std::vector<double> lower_triangles(std::vector<double> elements, std::size_t n) {
  for (std::size_t row = 0; row < elements.size() / n; ++row)
    std::fill(elements.data() + row * n + row % n + 1, elements.data() + (row + 1) * n, 0.0);
  return elements;
}

/// A copy as a `dsl::Batch`, which is a parameter so that this header needs no library.
template <template <class> class Batch>
Batch<double> to(const std::vector<double>& elements, std::ptrdiff_t n) {
  const auto batch = Batch<double>::zeros(std::ssize(elements) / (n * n), n, n);
  std::ranges::copy(elements, batch.data());
  return batch;
}

}  // namespace batches
