// A graph convolutional network that runs on one process or on many ranks. distributed_gcn.cpp
// trains it, and the benchmarks time its steps.
#pragma once

#include <cmath>
#include <dsl/mpi.hpp>
#include <vector>

#include "communities.hpp"

namespace communities {

/// The whole graph, of which each rank gives its own rows.
inline Graph distribute(const Graph& mine, const dsl::Partition& rows) {
  return {dsl::distribute(mine.cites, rows), dsl::distribute(mine.features, rows),
          dsl::distribute(mine.labels, rows)};
}

/// Glorot and Bengio's. One seed gives the same weights on every rank.
inline dsl::Matrix<float> initial_weights(Index inputs, Index outputs, std::uint64_t seed) {
  const double reach = std::sqrt(6 / static_cast<double>(inputs + outputs));
  return reach * dsl::Matrix<float>::random(inputs, outputs, seed);
}

/// Forward, backward and Adam's update. Each run leaves its loss in `latest_loss`. Nothing here
/// knows whether the graph is distributed.
inline dsl::Plan training_step(const Graph& graph, Index hidden,
                               const dsl::Scalar<float>& latest_loss) {
  const auto& [cites, X, labels] = graph;
  const dsl::Sparse<float> A = cites / row_sum(cites);
  const auto W1 = initial_weights(X.cols(), hidden, 1),
             W2 = initial_weights(hidden, labels.cols(), 2);

  const auto H = dropout(relu(A * (X * W1)), 0.5, dsl::Rng(1));
  const auto logits = A * (H * W2);
  const auto loss = -sum(log_softmax(logits).mask(labels)) / static_cast<double>(labels.nnz());

  std::vector<dsl::Assignment> assignments = dsl::Adam({.rate = 0.01}, W1, W2).step(loss);
  assignments.push_back(assign(latest_loss, loss));
  return dsl::compile(assignments);
}

}  // namespace communities
