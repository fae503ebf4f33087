// What models that classify the nodes of a graph have in common: initial weights, loss, accuracy.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <span>
#include <vector>

#include "citations.hpp"

namespace classification {

using citations::Graph;
using dsl::Index;
using dsl::Lazy;
using Batch = dsl::Batch<float>;
using Matrix = dsl::Matrix<float>;
using Scalar = dsl::Scalar<float>;
using Sparse = dsl::Sparse<float>;

/// Glorot and Bengio's initial weights, from numbers that are uniform in [-1, 1).
template <class Tensor>
Tensor glorot(const Tensor& uniform) {
  return std::sqrt(6 / static_cast<double>(uniform.rows() + uniform.cols())) * uniform;
}

inline dsl::Indices labels_of(const Graph& graph, std::span<const Index> nodes) {
  std::vector<Index> labels;
  labels.reserve(nodes.size());
  for (const Index node : nodes) labels.push_back(graph.labels[node]);
  return dsl::Indices(labels);
}

/// The cross entropy of those nodes alone.
inline Lazy<Scalar> loss_on(const std::vector<Index>& nodes, const Graph& graph,
                            const Lazy<Matrix>& logits) {
  return cross_entropy(take_rows(logits, dsl::Indices(nodes)), labels_of(graph, nodes));
}

/// The percentage of `nodes` whose label has the highest logit.
inline double accuracy(const Matrix& logits, const Graph& graph, const std::vector<Index>& nodes) {
  const std::vector<Index> guesses = row_argmax(logits);
  const auto right =
      std::ranges::count_if(nodes, [&](Index node) { return guesses[node] == graph.labels[node]; });
  return 100 * static_cast<double>(right) / static_cast<double>(nodes.size());
}

}  // namespace classification
