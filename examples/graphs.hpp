// Generated matrices for the examples and the benchmark. They are plain CSR arrays, so that other
// libraries can take the very same ones.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace graphs {

/// A square matrix, or some of its rows. They are sorted, with no duplicates.
template <class T>
struct Csr {
  std::int32_t n = 0;
  std::vector<std::int32_t> offsets;
  std::vector<std::int32_t> cols;
  std::vector<T> values;
};

/// Ones at these rows and columns, which may repeat.
template <class T>
Csr<T> from_edges(std::int32_t n, std::vector<std::pair<std::int32_t, std::int32_t>> edges) {
  std::sort(edges.begin(), edges.end());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());

  Csr<T> graph;
  graph.n = n;
  graph.offsets.resize(graph.n + 1);
  for (const auto& [row, col] : edges) {
    ++graph.offsets[row + 1];
    graph.cols.push_back(col);
  }
  std::partial_sum(graph.offsets.begin(), graph.offsets.end(), graph.offsets.begin());
  graph.values.assign(edges.size(), 1);
  return graph;
}

/// A directed power-law graph on 2^scale nodes, with all values 1. It has 16 random edges a node,
/// less the repeats. Each edge picks a quadrant of the matrix again and again, with the
/// probabilities 0.57, 0.19, 0.19 and 0.05.
template <class T>
Csr<T> rmat(int scale) {
  constexpr double a = 0.57, b = 0.19, c = 0.19;
  constexpr std::size_t edges_per_node = 16;

  std::mt19937 random;  // unlike the distributions, this is the same in every standard library
  std::vector<std::pair<std::int32_t, std::int32_t>> edges(edges_per_node << scale);
  for (auto& [row, col] : edges) {
    for (int level = 0; level < scale; ++level) {
      const double draw = static_cast<double>(random()) * 0x1p-32;
      const bool lower = draw >= a + b;
      const bool right = draw >= (lower ? a + b + c : a);
      row = 2 * row + (lower ? 1 : 0);
      col = 2 * col + (right ? 1 : 0);
    }
  }
  return from_edges<T>(1 << scale, std::move(edges));
}

/// The rows from `begin` up to `end` of `stencil`, with that matrix's columns.
template <class T>
Csr<T> stencil_rows(std::int32_t side, std::int32_t begin, std::int32_t end) {
  Csr<T> matrix{end - begin, {0}, {}, {}};
  const auto add = [&matrix](std::int32_t col, T value) {
    matrix.cols.push_back(col);
    matrix.values.push_back(value);
  };
  for (std::int32_t point = begin; point < end; ++point) {
    const std::int32_t y = point / side, x = point % side;
    if (y > 0) add(point - side, -1);
    if (x > 0) add(point - 1, -1);
    add(point, 4);
    if (x + 1 < side) add(point + 1, -1);
    if (y + 1 < side) add(point + side, -1);
    matrix.offsets.push_back(static_cast<std::int32_t>(matrix.cols.size()));
  }
  return matrix;
}

/// The 5-point Laplacian of a square grid, which is symmetric and positive definite.
template <class T>
Csr<T> stencil(std::int32_t side) {
  return stencil_rows<T>(side, 0, side * side);
}

/// A copy as a `dsl::Sparse`, which is a parameter so that this header needs no library.
template <template <class> class Sparse, class T>
Sparse<T> to(const Csr<T>& matrix) {
  return Sparse<T>::from_csr(matrix.n, matrix.n, matrix.offsets, matrix.cols, matrix.values);
}

}  // namespace graphs
