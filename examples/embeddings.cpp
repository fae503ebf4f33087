// Trains skip-gram with negative sampling (Mikolov et al., 2013) on generated text, in
// mini-batches. The vocabulary is large, but a step costs only the rows that its batch names, and
// every batch runs the same plan.
#include <fmt/core.h>

#include <cstdint>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <random>
#include <vector>

namespace {

using dsl::Index;
using dsl::Indices;
using Matrix = dsl::Matrix<float>;

constexpr Index vocabulary = 200'000, width = 16, batch_size = 512;
/// The text uses this many words, spread over the vocabulary. Words of one topic come together.
constexpr Index used_words = 400, topics = 20, spacing = vocabulary / used_words;

struct Pairs {
  Indices word, context, noise;
};

Pairs next_batch(std::mt19937& random) {
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  std::vector<Index> word, context, noise;
  for (Index pair = 0; pair < batch_size; ++pair) {
    const Index own = below(used_words);
    word.push_back(own * spacing);
    context.push_back((below(used_words / topics) * topics + own % topics) * spacing);
    noise.push_back(below(used_words) * spacing);
  }
  return {Indices(word), Indices(context), Indices(noise)};
}

/// A word's vector should agree with that of its context, and not with a random word's.
auto loss_of(const Pairs& pairs, const Matrix& words, const Matrix& contexts) {
  const auto score = [&](const Indices& other) {
    return row_sum(hadamard(take_rows(words, pairs.word), take_rows(contexts, other)));
  };
  return -sum(log_sigmoid(score(pairs.context)) + log_sigmoid(-score(pairs.noise)));
}

/// How many of the used words have one of their own topic as the nearest other.
Index placed_by_topic(const Matrix& words) {
  std::vector<Index> used(used_words);
  for (Index own = 0; own < used_words; ++own) used[own] = own * spacing;
  const auto vectors = take_rows(words, Indices(used));
  const auto unit = vectors / row_norm(vectors);
  const std::vector<Index> nearest =
      row_argmax(unit * unit.t() - 2 * Matrix::identity(used_words, words.device()));
  Index placed = 0;
  for (Index own = 0; own < used_words; ++own)
    placed += nearest[own] % topics == own % topics ? 1 : 0;
  return placed;
}

}  // namespace

int main() try {
  constexpr int steps = 600;
  const dsl::Device device = dsl::default_device();
  const Matrix words = 0.1 * Matrix::randn(vocabulary, width, 1, device);
  const Matrix contexts = 0.1 * Matrix::randn(vocabulary, width, 2, device);
  const Matrix unused_row = words.row(1).clone();
  const dsl::Sgd sgd({.rate = 0.05}, words, contexts);

  std::mt19937 random;
  const std::int64_t plans_before = dsl::stats().plans_built;
  for (int step = 0; step < steps; ++step)
    dsl::run(sgd.step(loss_of(next_batch(random), words, contexts)));
  const std::int64_t plans = dsl::stats().plans_built - plans_before;

  const Index placed = placed_by_topic(words);
  fmt::print("{} steps shared {} plan; {} of {} words are nearest to their own topic\n", steps,
             plans, placed, used_words);
  if (placed >= used_words * 95 / 100 && plans == 1 && norm(words.row(1) - unused_row).value() == 0)
    return 0;
  std::cerr << "error: the training went wrong\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
