// What models that classify the nodes of a graph have in common: initial weights, loss, accuracy.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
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

/// The mean over `nodes` of minus the log of the probability that a node's label gets.
inline Lazy<Scalar> cross_entropy(const Lazy<Matrix>& logits, const Graph& graph,
                                  const std::vector<Index>& nodes) {
  std::vector<Index> labels;
  labels.reserve(nodes.size());
  for (const Index node : nodes) labels.push_back(graph.labels[node]);
  const std::vector<float> shares(nodes.size(), 1 / static_cast<float>(nodes.size()));
  const auto truth =
      Sparse::from_coo(logits.rows(), logits.cols(), nodes, labels, shares, graph.links.device());
  return -dot(truth, log_softmax(logits));
}

/// The percentage of `nodes` whose label has the highest logit.
inline double accuracy(const Matrix& logits, const Graph& graph, const std::vector<Index>& nodes) {
  const std::vector<Index> guesses = row_argmax(logits);
  const auto right =
      std::ranges::count_if(nodes, [&](Index node) { return guesses[node] == graph.labels[node]; });
  return 100 * static_cast<double>(right) / static_cast<double>(nodes.size());
}

}  // namespace classification
