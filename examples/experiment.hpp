// The command line of the examples that classify nodes: train from several seeds, and report.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <numeric>
#include <string_view>
#include <vector>

#include "classification.hpp"

namespace classification {

struct Experiment {
  std::string_view name;
  /// Trains a new model, and returns its logits for every node. It must not look at `graph.test`.
  Matrix (*train)(const Graph& graph, std::uint64_t seed, int most_epochs);
  int most_epochs;
};

inline void print_progress(int epoch, float loss, float validation_loss,
                           double validation_accuracy) {
  fmt::print("  epoch {:4}: loss {:.4f}, validation loss {:.4f} and accuracy {:.1f}%\n", epoch,
             loss, validation_loss, validation_accuracy);
  static_cast<void>(std::fflush(stdout));  // so that a log shows it at once too
}

inline double mean_test_accuracy(const Experiment& experiment, const Graph& graph, int seeds) {
  fmt::print("{} nodes, {} entries, {} features and {} classes, on {}\n", graph.links.rows(),
             graph.links.nnz(), graph.features.cols(), graph.classes(),
             to_string(graph.links.device()));
  std::vector<double> accuracies;
  for (int seed = 1; seed <= seeds; ++seed) {
    const Matrix logits = experiment.train(graph, seed, experiment.most_epochs);
    accuracies.push_back(accuracy(logits, graph, graph.test));
    fmt::print("seed {}: test accuracy {:.1f}%\n", seed, accuracies.back());
  }
  const double mean = std::reduce(accuracies.begin(), accuracies.end()) / seeds;
  if (seeds > 1) {
    double squares = 0;
    for (const double each : accuracies) squares += (each - mean) * (each - mean);
    fmt::print("mean test accuracy over {} seeds: {:.2f}% (standard deviation {:.2f})\n", seeds,
               mean, std::sqrt(squares / (seeds - 1)));
  }
  return mean;
}

/// 0 unless all of `text` is a number.
inline int parse_count(std::string_view text) {
  int count = 0;
  return std::from_chars(text.begin(), text.end(), count).ptr == text.end() ? count : 0;
}

/// The whole of an example's `main`. Without a folder, it checks what the model has learnt.
inline int run(Experiment experiment, int argc, char** argv) try {
  constexpr double least_accuracy = 85;
  constexpr int epochs_when_generated = 200;
  const int seeds = argc == 3 ? parse_count(argv[2]) : 1;
  if (argc > 3 || seeds < 1) {
    std::cerr << "usage: " << experiment.name << " [FOLDER [SEEDS]], with at least 1 seed\n";
    return 2;
  }
  const bool generated = argc < 2;
  if (generated) experiment.most_epochs = epochs_when_generated;
  const Graph graph =
      generated ? citations::generate(citations::small_sizes) : citations::read(argv[1]);
  fmt::print("{}: ", generated ? "A generated graph" : argv[1]);
  const double mean = mean_test_accuracy(experiment, graph.to(dsl::default_device()), seeds);
  if (!generated || mean >= least_accuracy) return 0;
  std::cerr << "error: the test accuracy should be at least " << least_accuracy << "%\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

}  // namespace classification
