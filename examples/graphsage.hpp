// GraphSAGE with mean aggregation (Hamilton et al., NeurIPS 2017). graphsage.cpp trains it, and the
// benchmarks time its epochs.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "classification.hpp"
#include "neighbour_sampling.hpp"

namespace classification {

struct SageLayer {
  SageLayer(Index inputs, Index outputs, std::uint64_t seed, dsl::Device device)
      : own(glorot(Matrix::random(inputs, outputs, 2 * seed, device))),
        others(glorot(Matrix::random(inputs, outputs, 2 * seed + 1, device))),
        bias(Matrix::zeros(1, outputs, device)) {}

  /// `means` has a row for each of the first rows of X, which is sparse or dense.
  template <class Input>
  Lazy<Matrix> operator()(const Sparse& means, const Input& X) const {
    return X.block(0, 0, means.rows(), X.cols()) * own + means * (X * others) + bias;
  }

  Matrix own, others, bias;
};

struct GraphSage {
  static constexpr Index hidden = 64;
  static constexpr double learning_rate = 0.01;

  GraphSage(const Graph& graph, std::uint64_t seed)
      : first(graph.features.cols(), hidden, 2 * seed, graph.links.device()),
        second(hidden, graph.classes(), 2 * seed + 1, graph.links.device()),
        optimizer({.rate = learning_rate}, first.own, first.others, first.bias, second.own,
                  second.others, second.bias),
        loss(0, graph.links.device()) {}

  Lazy<Matrix> logits(const Sparse& features, const Sparse& outer, const Sparse& inner) const {
    return second(inner, Lazy(relu(first(outer, features))));
  }

  /// Forward, backward and update. It leaves the batch's loss in `loss`.
  std::vector<dsl::Assignment> step(const sampling::MiniBatch& batch) const {
    const Lazy<Scalar> objective =
        cross_entropy(logits(batch.features, batch.outer, batch.inner), batch.labels);
    std::vector<dsl::Assignment> assignments = optimizer.step(objective);
    assignments.push_back(assign(loss, objective));
    return assignments;
  }

  SageLayer first, second;
  dsl::Adam optimizer;
  Scalar loss;
};

}  // namespace classification
