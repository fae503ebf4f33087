// Citation graphs such as Cora, read from a folder or generated. Each node is a paper, with the
// words that it uses as its features and its topic as its label.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <fstream>
#include <limits>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace citations {

using dsl::Index;
using Sparse = dsl::Sparse<float>;

struct Graph {
  /// The same graph on `device`. The labels and the lists of nodes stay on the host.
  Graph to(dsl::Device device) const {
    return {links.to(device), features.to(device), labels, train, validation, test};
  }

  Index classes() const { return *std::ranges::max_element(labels) + 1; }

  Sparse links;     ///< ones, in both directions and from each node to itself
  Sparse features;  ///< each row sums to 1
  std::vector<Index> labels;
  std::vector<Index> train, validation, test;
};

inline Sparse undirected_with_loops(const Sparse& A) {
  return ones_like(A + A.t() + Sparse::identity(A.rows()));
}

inline Sparse with_unit_row_sums(const Sparse& X) {
  return X / maximum(row_sum(abs(X)), std::numeric_limits<float>::min());
}

/// At least one whole number, each from 0 to `limit` - 1.
inline std::vector<Index> read_numbers(const std::string& path, Index limit) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(path + ": cannot open it");
  std::vector<Index> numbers;
  while (!(file >> std::ws).eof()) {
    Index number = 0;
    if (!(file >> number) || number < 0 || number >= limit) {
      throw std::runtime_error(fmt::format("{}: item {} is not a whole number from 0 to {}", path,
                                           numbers.size() + 1, limit - 1));
    }
    numbers.push_back(number);
  }
  if (numbers.empty()) throw std::runtime_error(path + ": it is empty");
  return numbers;
}

/// The folder has adjacency.mtx, features.mtx, labels.txt (a class for each node), and train.txt,
/// val.txt and test.txt (lists of nodes). Classes and nodes count from 0.
inline Graph read(const std::string& folder) {
  const auto A = dsl::read_sparse<float>(folder + "/adjacency.mtx");
  const auto X = dsl::read_sparse<float>(folder + "/features.mtx");
  const Index n = A.rows();
  std::vector<Index> labels = read_numbers(folder + "/labels.txt", n);
  if (A.cols() != n || X.rows() != n || std::ssize(labels) != n) {
    throw std::runtime_error(fmt::format(
        "{}: the numbers of nodes differ: adjacency.mtx is {}x{}, features.mtx has {} rows and "
        "labels.txt has {} labels",
        folder, n, A.cols(), X.rows(), labels.size()));
  }

  std::vector<bool> listed(labels.size());
  const auto read_nodes = [&](const std::string& path) {
    std::vector<Index> nodes = read_numbers(path, n);
    for (const Index node : nodes) {
      if (listed[node]) {
        throw std::runtime_error(
            fmt::format("{}: node {} is already listed, here or in another set", path, node));
      }
      listed[node] = true;
    }
    return nodes;
  };
  return {undirected_with_loops(A),
          with_unit_row_sums(X),
          std::move(labels),
          read_nodes(folder + "/train.txt"),
          read_nodes(folder + "/val.txt"),
          read_nodes(folder + "/test.txt")};
}

struct Sizes {
  Index nodes, links, words, words_per_node, classes;
  Index train, validation, test;
};

inline constexpr Sizes small_sizes{400, 1200, 200, 10, 4, 80, 120, 200};
inline constexpr Sizes cora_sizes{2708, 5278, 1433, 18, 7, 140, 500, 1000};

/// Most links stay within a topic, but only some of a paper's words belong to its topic, so a model
/// has to use the graph to do well. A few links and words are lost as repeats.
inline Graph generate(const Sizes& sizes) {
  std::mt19937 random;
  const auto below = [&random](Index limit) { return static_cast<Index>(random() % limit); };
  // Nodes and words take the topics in turn.
  const auto near = [&](Index node, Index count, Index percent_on_topic) {
    if (below(100) >= percent_on_topic) return below(count);
    return below(count / sizes.classes) * sizes.classes + node % sizes.classes;
  };
  const auto ones = [&](Index cols, Index entries, Index percent_on_topic) {
    std::vector<Index> from, to;
    for (Index entry = 0; entry < entries; ++entry) {
      from.push_back(entry % sizes.nodes);
      to.push_back(near(from.back(), cols, percent_on_topic));
    }
    return Sparse::from_coo(sizes.nodes, cols, from, to, std::vector<float>(from.size(), 1));
  };
  const auto range = [](Index first, Index count) {
    std::vector<Index> nodes(count);
    std::iota(nodes.begin(), nodes.end(), first);
    return nodes;
  };

  std::vector<Index> labels = range(0, sizes.nodes);
  for (Index& label : labels) label %= sizes.classes;
  return {undirected_with_loops(ones(sizes.nodes, sizes.links, 80)),
          with_unit_row_sums(ones(sizes.words, sizes.nodes * sizes.words_per_node, 25)),
          std::move(labels),
          range(0, sizes.train),
          range(sizes.train, sizes.validation),
          range(sizes.nodes - sizes.test, sizes.test)};
}

}  // namespace citations
