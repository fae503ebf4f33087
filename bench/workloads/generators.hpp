// Inputs as plain arrays, so that every library on every device can take the very same ones.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "graphs.hpp"

namespace bench {

/// Uniform in [-1, 1). By convention an operation's dense operands have the seeds 1, 2, 3 in the
/// order that its formula names them.
template <class T>
void fill_random(T* data, std::size_t size, std::uint64_t seed) {
  std::uint64_t state = seed;
  for (std::size_t i = 0; i < size; ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;  // Knuth's generator
    data[i] = static_cast<T>(static_cast<std::int32_t>(state >> 40)) * T{0x1p-23} - 1;
  }
}

template <class T>
graphs::Csr<T> with_random_values(graphs::Csr<T> matrix) {
  fill_random(matrix.values.data(), matrix.values.size(), 0);
  return matrix;
}

enum class Triangle { lower, upper };

/// Ones on a strict triangle of the graph with its directions dropped.
template <class T>
graphs::Csr<double> triangle_of(const graphs::Csr<T>& directed, Triangle triangle) {
  std::vector<std::set<std::int32_t>> rows(directed.n);
  for (std::int32_t row = 0; row < directed.n; ++row) {
    for (std::int32_t entry = directed.offsets[row]; entry < directed.offsets[row + 1]; ++entry) {
      const auto [low, high] = std::minmax(row, directed.cols[entry]);
      if (low == high) continue;
      triangle == Triangle::lower ? rows[high].insert(low) : rows[low].insert(high);
    }
  }
  graphs::Csr<double> part{directed.n, {0}, {}, {}};
  for (const std::set<std::int32_t>& cols : rows) {
    part.cols.insert(part.cols.end(), cols.begin(), cols.end());
    part.offsets.push_back(static_cast<std::int32_t>(part.cols.size()));
  }
  part.values.assign(part.cols.size(), 1);
  return part;
}

/// The graph with each edge in both directions, and a length from 1 to 255 that they share.
template <class T>
graphs::Csr<T> with_lengths_both_ways(const graphs::Csr<T>& directed) {
  std::vector<std::pair<std::int32_t, std::int32_t>> edges;
  for (std::int32_t row = 0; row < directed.n; ++row) {
    for (std::int32_t entry = directed.offsets[row]; entry < directed.offsets[row + 1]; ++entry) {
      const std::int32_t col = directed.cols[entry];
      if (row != col) edges.insert(edges.end(), {{row, col}, {col, row}});
    }
  }
  graphs::Csr<T> graph = graphs::from_edges<T>(directed.n, std::move(edges));
  for (std::int32_t row = 0; row < graph.n; ++row) {
    for (std::int32_t entry = graph.offsets[row]; entry < graph.offsets[row + 1]; ++entry) {
      const auto [low, high] = std::minmax(row, graph.cols[entry]);
      const std::uint64_t edge = std::uint64_t{1} * low * graph.n + high;
      graph.values[entry] = static_cast<T>(1 + (edge * 6364136223846793005U >> 32) % 255);
    }
  }
  return graph;
}

}  // namespace bench
