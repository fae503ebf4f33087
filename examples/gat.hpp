// A graph attention network, with the settings of Velickovic et al. (ICLR 2018). The heads of a
// layer are a batch, so they are one expression and share one pattern. gat.cpp trains it, and the
// benchmarks time its first call.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "classification.hpp"

namespace classification {

struct AttentionLayer {
  static constexpr double slope = 0.2;

  AttentionLayer(Index count, Index inputs, Index outputs, std::uint64_t seed, dsl::Device device)
      : W(glorot(Batch::random(count, inputs, outputs, 3 * seed, device))),
        own(glorot(Batch::random(count, outputs, 1, 3 * seed + 1, device))),
        other(glorot(Batch::random(count, outputs, 1, 3 * seed + 2, device))),
        score_bias(Batch::zeros(count, 1, 1, device)),
        bias(Batch::zeros(count, 1, outputs, device)) {}

  /// Each node takes a weighted mean of its neighbours in S. X is sparse or dense.
  template <class Input>
  Lazy<Matrix> operator()(const Sparse& S, const Input& X, double p, const dsl::Rng& rng) const {
    const auto drop = [&](const auto& values) { return dsl::Lazy(dropout(values, p, rng)); };
    // A copy of X for each head, so that each drops other inputs.
    const auto copies = hadamard(X, Batch::full(W.batch_size(), 1, 1, 1, W.device()));
    const Lazy<Batch> H = drop(copies) * W;
    const auto scores = (H * own + score_bias + (H * other).t()).mask(S);
    const auto attention = drop(softmax(leaky_relu(scores, slope)));
    return concat_cols(attention * drop(H) + bias);
  }

  std::vector<Batch> weights() const { return {W, own, other, score_bias, bias}; }

  Batch W, own, other, score_bias, bias;
};

struct Gat {
  static constexpr Index heads = 8, hidden = 8;
  static constexpr double dropout_rate = 0.6, learning_rate = 0.005, weight_decay = 5e-4;

  Gat(const Graph& data, std::uint64_t seed)
      : graph(data),
        first(heads, data.features.cols(), hidden, 2 * seed, data.links.device()),
        second(1, heads * hidden, data.classes(), 2 * seed + 1, data.links.device()),
        rng(seed) {}

  /// With dropout of probability p.
  Lazy<Matrix> logits(double p) const {
    const Lazy<Matrix> H = elu(first(graph.links, graph.features, p, rng));
    return second(graph.links, H, p, rng);
  }

  /// Forward, backward and update. Each run leaves its loss in `latest_loss`.
  dsl::Plan epoch(const Scalar& latest_loss) const {
    const dsl::Adam adam({.rate = learning_rate, .weight_decay = weight_decay}, first.weights(),
                         second.weights());
    const Lazy<Scalar> objective = loss_on(graph.train, graph, logits(dropout_rate));
    std::vector<dsl::Assignment> step = adam.step(objective);
    step.push_back(assign(latest_loss, objective));
    return dsl::compile(step);
  }

  Graph graph;
  AttentionLayer first, second;
  dsl::Rng rng;
};

}  // namespace classification
