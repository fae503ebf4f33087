// A graph convolutional network, with the settings of Kipf and Welling (ICLR 2017). gcn.cpp trains
// it, and the benchmarks time its epochs.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "classification.hpp"

namespace classification {

struct Gcn {
  static constexpr Index hidden = 16;
  static constexpr double dropout_rate = 0.5, learning_rate = 0.01, weight_decay = 5e-4;

  Gcn(const Graph& data, std::uint64_t seed)
      : graph(data),
        A(normalized(data.links)),
        W1(glorot(Matrix::random(data.features.cols(), hidden, 2 * seed, A.device()))),
        W2(glorot(Matrix::random(hidden, data.classes(), 2 * seed + 1, A.device()))),
        rng(seed) {}

  /// D^-1/2 S D^-1/2, where D has the degrees.
  static Sparse normalized(const Sparse& S) {
    const auto scale = rsqrt(row_sum(S));
    return (scale * scale.t()).mask(S);
  }

  /// With dropout of probability p on each layer's input.
  Lazy<Matrix> logits(double p) const {
    const Lazy H = relu(A * (dropout(graph.features, p, rng) * W1));
    return A * (dropout(H, p, rng) * W2);
  }

  Lazy<Scalar> loss(const Lazy<Matrix>& Z, const std::vector<Index>& nodes) const {
    return loss_on(nodes, graph, Z) + weight_decay / 2 * dot(W1, W1);
  }

  /// Forward, backward and update. Each run leaves its loss in `latest_loss`.
  dsl::Plan epoch(const Scalar& latest_loss, double p = dropout_rate) const {
    const Lazy objective = loss(logits(p), graph.train);
    std::vector<dsl::Assignment> assignments =
        dsl::Adam({.rate = learning_rate}, W1, W2).step(objective);
    assignments.push_back(assign(latest_loss, objective));
    return dsl::compile(assignments);
  }

  Graph graph;
  Sparse A;
  Matrix W1, W2;
  dsl::Rng rng;
};

}  // namespace classification
