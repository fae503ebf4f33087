// Trains a graph attention network to tell the topics of papers from their words and citations.
//
//   gat [FOLDER [SEEDS]]    citations.hpp describes the folder
#include "gat.hpp"

#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <limits>

#include "experiment.hpp"

namespace classification {
namespace {

constexpr int patience = 100;

Matrix train(const Graph& graph, std::uint64_t seed, int most_epochs) {
  const dsl::Device device = graph.links.device();
  const Gat model(graph, seed);
  const Scalar loss(0, device), validation_loss(0, device);
  const dsl::Plan learn = model.epoch(loss);

  const Lazy<Matrix> Z = model.logits(0);
  const Matrix logits = Matrix::zeros(Z.rows(), Z.cols(), device);
  const dsl::Plan predict = dsl::compile(
      assign(logits, Z), assign(validation_loss, cross_entropy(Z, graph, graph.validation)));

  // Training goes on while either the validation loss or accuracy sets records. The model that
  // counts is the last to set both.
  Matrix best = logits.clone();
  float least_loss = std::numeric_limits<float>::infinity();
  double most_right = 0;
  for (int epoch = 1, last_record = 0; epoch <= std::min(most_epochs, last_record + patience);
       ++epoch) {
    learn.run();
    predict.run();
    const float error = validation_loss.value();
    const double right = accuracy(logits, graph, graph.validation);
    if (error <= least_loss || right >= most_right) last_record = epoch;
    if (error <= least_loss && right >= most_right) best = logits.clone();
    least_loss = std::min(least_loss, error);
    most_right = std::max(most_right, right);
    if (epoch == 1 || epoch % 50 == 0) print_progress(epoch, loss.value(), error, right);
  }
  return best;
}

}  // namespace
}  // namespace classification

int main(int argc, char** argv) {
  return classification::run(
      {.name = "gat", .train = classification::train, .most_epochs = 100'000}, argc, argv);
}
