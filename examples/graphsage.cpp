// Trains GraphSAGE in mini-batches, to tell the topics of papers from their words and citations.
// Every batch has other sizes and patterns, and all of them share a few plans and their kernels.
//
//   graphsage [FOLDER [SEEDS]]    citations.hpp describes the folder
#include "graphsage.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <dsl/dsl.hpp>

#include "experiment.hpp"

namespace classification {
namespace {

Matrix train(const Graph& graph, std::uint64_t seed, int most_epochs) {
  const GraphSage model(graph, seed);
  sampling::NeighbourSampler sampler(graph, seed);
  // Predictions use every neighbour.
  const Sparse means = graph.links / row_sum(graph.links);
  const Lazy<Matrix> Z = model.logits(graph.features, means, means);

  Matrix best;
  double most_right = -1;
  for (int epoch = 1; epoch <= most_epochs; ++epoch) {
    const std::int64_t kernels = dsl::stats().kernels_compiled;
    for (const sampling::MiniBatch& batch : sampler.epoch()) dsl::run(model.step(batch));

    const auto [logits, validation_loss] = dsl::eval(Z, loss_on(graph.validation, graph, Z));
    const double right = accuracy(logits, graph, graph.validation);
    if (right > most_right) best = logits, most_right = right;
    if (epoch == 1 || epoch % 10 == 0)
      print_progress(epoch, model.loss.value(), validation_loss.value(), right);
    if (const std::int64_t more = dsl::stats().kernels_compiled - kernels; more > 0)
      fmt::print("  epoch {:4} compiled {} kernels\n", epoch, more);
  }
  return best;
}

}  // namespace
}  // namespace classification

int main(int argc, char** argv) {
  return classification::run(
      {.name = "graphsage", .train = classification::train, .most_epochs = 20}, argc, argv);
}
