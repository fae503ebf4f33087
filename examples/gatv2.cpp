// Trains GATv2 to tell the topics of papers from their words and citations, with the settings of
// gat.cpp.
//
//   gatv2 [FOLDER [SEEDS]]    citations.hpp describes the folder
#include "gatv2.hpp"

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "early_stopping.hpp"

namespace classification {
namespace {

/// Targets and sources share their weights, as in the paper's experiments.
struct Gatv2Layer {
  Gatv2Layer(Index heads, Index inputs, Index outputs, std::uint64_t seed, dsl::Device device)
      : W(glorot(Batch::random(heads, inputs, outputs, 2 * seed, device))),
        a(glorot(Batch::random(heads, outputs, 1, 2 * seed + 1, device))),
        bias(Batch::zeros(heads, 1, outputs, device)) {}

  /// X is sparse or dense.
  template <class Input>
  Lazy<Matrix> operator()(const gatv2::Edges& edges, const Input& X, double p,
                          const dsl::Rng& rng) const {
    const auto drop = [&](const auto& values) { return Lazy(dropout(values, p, rng)); };
    // A copy of X for each head, so that each drops other inputs.
    const auto copies = hadamard(X, Batch::full(W.batch_size(), 1, 1, 1, W.device()));
    const Lazy<Batch> H = drop(drop(copies) * W);
    return concat_cols(gatv2::attend(edges, H, H, a, drop) + bias);
  }

  std::vector<Batch> weights() const { return {W, a, bias}; }

  Batch W, a, bias;
};

struct Gatv2 {
  static constexpr Index heads = 8, hidden = 8;
  static constexpr double dropout_rate = 0.6;

  Gatv2(const Graph& data, std::uint64_t seed)
      : graph(data),
        edges{data.links.col_indices(), data.links.row_indices()},
        first(heads, data.features.cols(), hidden, 2 * seed, data.links.device()),
        second(1, heads * hidden, data.classes(), 2 * seed + 1, data.links.device()),
        rng(seed) {}

  /// With dropout of probability p.
  Lazy<Matrix> logits(double p) const {
    return second(edges, Lazy(elu(first(edges, graph.features, p, rng))), p, rng);
  }

  /// Forward, backward and update. Each run leaves its loss in `latest_loss`.
  dsl::Plan epoch(const Scalar& latest_loss) const {
    const dsl::Adam adam({.rate = 0.005, .weight_decay = 5e-4}, first.weights(), second.weights());
    const Lazy<Scalar> objective = loss_on(graph.train, graph, logits(dropout_rate));
    std::vector<dsl::Assignment> step = adam.step(objective);
    step.push_back(assign(latest_loss, objective));
    return dsl::compile(step);
  }

  Graph graph;
  gatv2::Edges edges;
  Gatv2Layer first, second;
  dsl::Rng rng;
};

}  // namespace
}  // namespace classification

int main(int argc, char** argv) {
  using namespace classification;
  return run({.name = "gatv2", .train = train_with_patience<Gatv2>, .most_epochs = 100'000}, argc,
             argv);
}
