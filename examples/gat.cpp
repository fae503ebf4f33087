// Trains a graph attention network to tell the topics of papers from their words and citations,
// with the settings of Velickovic et al. (ICLR 2018). The heads of a layer are a batch, so they are
// one expression and share one pattern.
//
//   gat [FOLDER [SEEDS]]    citations.hpp describes the folder
#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <limits>
#include <vector>

#include "adam.hpp"
#include "experiment.hpp"

namespace classification {
namespace {

constexpr Index heads = 8, hidden = 8;
constexpr double dropout_rate = 0.6, slope = 0.2, learning_rate = 0.005, weight_decay = 5e-4;
constexpr int patience = 100;

struct Layer {
  Layer(Index count, Index inputs, Index outputs, std::uint64_t seed, dsl::Device device)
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

  Lazy<Scalar> squares() const {
    Lazy<Scalar> total = dot(W, W);
    for (const Batch& weights : {own, other, score_bias, bias})
      total = total + dot(weights, weights);
    return total;
  }

  Batch W, own, other, score_bias, bias;
};

Matrix train(const Graph& graph, std::uint64_t seed, int most_epochs) {
  const dsl::Device device = graph.links.device();
  const Layer first(heads, graph.features.cols(), hidden, 2 * seed, device);
  const Layer second(1, heads * hidden, graph.classes(), 2 * seed + 1, device);
  const dsl::Rng rng(seed);
  const auto model = [&](double p) {
    const Lazy<Matrix> H = elu(first(graph.links, graph.features, p, rng));
    return second(graph.links, H, p, rng);
  };

  const Scalar loss(0, device), validation_loss(0, device);
  const Lazy<Scalar> objective = cross_entropy(model(dropout_rate), graph, graph.train) +
                                 weight_decay / 2 * (first.squares() + second.squares());
  std::vector<dsl::Assignment> step =
      adam::step(objective, learning_rate, first.W, first.own, first.other, first.score_bias,
                 first.bias, second.W, second.own, second.other, second.score_bias, second.bias);
  step.push_back(assign(loss, objective));
  const dsl::Plan learn = dsl::compile(step);

  const Lazy<Matrix> Z = model(0);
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
