// Trains the graph convolutional network of gcn.hpp to tell the topics of papers from their words
// and citations, given the topics of only a few.
//
//   gcn [FOLDER [SEEDS]]    citations.hpp describes the folder
#include "gcn.hpp"

#include <cstdint>
#include <dsl/dsl.hpp>
#include <numeric>
#include <vector>

#include "experiment.hpp"

namespace classification {
namespace {

constexpr int window = 10;

/// Whether the last loss is above the mean of those just before it.
bool is_rising(const std::vector<float>& losses) {
  if (std::ssize(losses) <= window + 1) return false;
  const auto last = losses.end() - 1;
  return *last > std::reduce(last - window, last) / window;
}

Matrix train(const Graph& graph, std::uint64_t seed, int most_epochs) {
  const Gcn model(graph, seed);
  const dsl::Device device = graph.links.device();
  const Scalar loss(0, device), validation_loss(0, device);
  const Matrix logits = Matrix::zeros(graph.links.rows(), graph.classes(), device);

  const dsl::Plan learn = model.epoch(loss);
  const Lazy Z = model.logits(0);
  const dsl::Plan predict =
      dsl::compile(assign(logits, Z), assign(validation_loss, model.loss(Z, graph.validation)));

  std::vector<float> history;
  for (int epoch = 1; epoch <= most_epochs && !is_rising(history); ++epoch) {
    learn.run();
    predict.run();
    history.push_back(validation_loss.value());
    if (epoch == 1 || epoch % 25 == 0)
      print_progress(epoch, loss.value(), history.back(),
                     accuracy(logits, graph, graph.validation));
  }
  return logits;
}

}  // namespace
}  // namespace classification

int main(int argc, char** argv) {
  return classification::run({.name = "gcn", .train = classification::train, .most_epochs = 200},
                             argc, argv);
}
