// Mini-batches of a graph: some nodes, a sample of their neighbours, and a sample of theirs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <random>
#include <span>
#include <vector>

#include "classification.hpp"

namespace sampling {

using citations::Graph;
using dsl::Index;
using Sparse = dsl::Sparse<float>;

/// Its nodes are numbered from 0 as they were reached, so each layer's targets come first among its
/// sources.
struct MiniBatch {
  Sparse features;      ///< a row for each node
  Sparse outer;         ///< the means of the first layer, for the seeds and their neighbours
  Sparse inner;         ///< those of the second layer, for the seeds
  dsl::Indices labels;  ///< of the seeds
};

class NeighbourSampler {
 public:
  static constexpr Index batch_size = 64, most_neighbours = 10;

  /// Its seeds are all the nodes that are not kept for validation or testing.
  NeighbourSampler(const Graph& graph, std::uint64_t seed)
      : graph_(graph),
        offsets_(graph.links.row_offsets().to_vector()),
        neighbours_(graph.links.col_indices().to_vector()),
        places_(graph.labels.size(), unreached),
        random_(seed) {
    std::vector<bool> is_kept(graph.labels.size());
    for (const Index node : graph.validation) is_kept[node] = true;
    for (const Index node : graph.test) is_kept[node] = true;
    for (Index node = 0; node < std::ssize(is_kept); ++node) {
      if (!is_kept[node]) seeds_.push_back(node);
    }
  }

  /// Every seed once, in a new order and with new samples.
  std::vector<MiniBatch> epoch() {
    shuffle_front(seeds_, std::ssize(seeds_));
    std::vector<MiniBatch> batches;
    for (Index first = 0; first < std::ssize(seeds_); first += batch_size)
      batches.push_back(around(
          std::span(seeds_).subspan(first, std::min(batch_size, std::ssize(seeds_) - first))));
    return batches;
  }

 private:
  static constexpr Index unreached = -1;

  /// Unlike `std::shuffle`, this is the same in every standard library.
  void shuffle_front(std::vector<Index>& items, Index count) {
    for (Index at = 0; at < count; ++at)
      std::swap(items[at], items[at + random_() % (items.size() - at)]);
  }

  Index place_of(Index node) {
    if (places_[node] == unreached) {
      places_[node] = std::ssize(reached_);
      reached_.push_back(node);
    }
    return places_[node];
  }

  /// For each node that has been reached, the mean over a sample of its neighbours.
  Sparse sampled_means() {
    std::vector<Index> offsets = {0}, cols;
    std::vector<float> shares;
    for (const Index node : std::vector(reached_)) {
      std::vector neighbours(neighbours_.begin() + offsets_[node],
                             neighbours_.begin() + offsets_[node + 1]);
      const Index count = std::min(most_neighbours, std::ssize(neighbours));
      shuffle_front(neighbours, count);
      for (Index at = 0; at < count; ++at) cols.push_back(place_of(neighbours[at]));
      shares.resize(cols.size(), 1 / static_cast<float>(count));
      offsets.push_back(std::ssize(cols));
    }
    return Sparse::from_csr(std::ssize(offsets) - 1, std::ssize(reached_), offsets, cols, shares,
                            graph_.links.device());
  }

  MiniBatch around(std::span<const Index> seeds) {
    for (const Index node : seeds) place_of(node);
    const Sparse inner = sampled_means(), outer = sampled_means();
    const Sparse features = take_rows(graph_.features, dsl::Indices(reached_));
    for (const Index node : reached_) places_[node] = unreached;
    reached_.clear();
    return {features, outer, inner, classification::labels_of(graph_, seeds)};
  }

  const Graph& graph_;
  std::vector<Index> offsets_, neighbours_;
  std::vector<Index> seeds_, reached_;
  std::vector<Index> places_;  ///< of each node among those reached
  std::mt19937_64 random_;
};

}  // namespace sampling
