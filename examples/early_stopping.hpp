// The training loop of the attention networks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <limits>

#include "experiment.hpp"

namespace classification {

/// Trains a new `Model` until 100 epochs have passed with no record.
template <class Model>
Matrix train_with_patience(const Graph& graph, std::uint64_t seed, int most_epochs) {
  constexpr int patience = 100;
  const dsl::Device device = graph.links.device();
  const Model model(graph, seed);
  const Scalar loss(0, device), validation_loss(0, device);
  const dsl::Plan learn = model.epoch(loss);

  const Lazy<Matrix> Z = model.logits(0);
  const Matrix logits = Matrix::zeros(Z.rows(), Z.cols(), device);
  const dsl::Plan predict =
      dsl::compile(assign(logits, Z), assign(validation_loss, loss_on(graph.validation, graph, Z)));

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

}  // namespace classification
