// Mini-batches of a graph: some nodes, a sample of their neighbours, and a sample of theirs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "citations.hpp"

namespace sampling {

using citations::Graph;
using dsl::Index;
using Sparse = dsl::Sparse<float>;

/// Its nodes are numbered from 0 as they were reached, so each layer's targets come first among its
/// sources.
struct MiniBatch {
  Sparse features;  ///< a row for each node
  Sparse outer;     ///< the means of the first layer, for the seeds and their neighbours
  Sparse inner;     ///< those of the second layer, for the seeds
  Sparse truth;     ///< each seed's label, as its share of a mean over the seeds
};

/// A sparse matrix that is put together on the host, a row at a time.
struct Rows {
  Rows() = default;
  explicit Rows(const Sparse& matrix) : offsets(matrix.rows() + 1) {
    const dsl::Coo<float> entries = matrix.to_coo();
    for (const Index row : entries.rows) ++offsets[row + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    cols = entries.cols;
    values = entries.values;
  }

  void add(Index col, float value) { cols.push_back(col), values.push_back(value); }
  void end_row() { offsets.push_back(std::ssize(cols)); }
  Sparse to_sparse(Index width, dsl::Device device) const {
    return Sparse::from_csr(std::ssize(offsets) - 1, width, offsets, cols, values, device);
  }

  std::vector<Index> offsets = {0}, cols;
  std::vector<float> values;
};

class NeighbourSampler {
 public:
  static constexpr Index batch_size = 64, most_neighbours = 10;

  /// Its seeds are all the nodes that are not kept for validation or testing.
  NeighbourSampler(const Graph& graph, std::uint64_t seed)
      : graph_(graph),
        links_(graph.links),
        features_(graph.features),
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
    Rows means;
    for (const Index node : std::vector(reached_)) {
      std::vector neighbours(links_.cols.begin() + links_.offsets[node],
                             links_.cols.begin() + links_.offsets[node + 1]);
      const Index count = std::min(most_neighbours, std::ssize(neighbours));
      shuffle_front(neighbours, count);
      for (Index at = 0; at < count; ++at)
        means.add(place_of(neighbours[at]), 1 / static_cast<float>(count));
      means.end_row();
    }
    return means.to_sparse(std::ssize(reached_), graph_.links.device());
  }

  MiniBatch around(std::span<const Index> seeds) {
    Rows truth, features;
    for (const Index node : seeds) {
      place_of(node);
      truth.add(graph_.labels[node], 1 / static_cast<float>(seeds.size()));
      truth.end_row();
    }
    const Sparse inner = sampled_means(), outer = sampled_means();
    for (const Index node : reached_) {
      for (Index entry = features_.offsets[node]; entry < features_.offsets[node + 1]; ++entry)
        features.add(features_.cols[entry], features_.values[entry]);
      features.end_row();
      places_[node] = unreached;
    }
    reached_.clear();
    const dsl::Device device = graph_.links.device();
    return {features.to_sparse(graph_.features.cols(), device), outer, inner,
            truth.to_sparse(graph_.classes(), device)};
  }

  const Graph& graph_;
  Rows links_, features_;
  std::vector<Index> seeds_, reached_;
  std::vector<Index> places_;  ///< of each node among those reached
  std::mt19937_64 random_;
};

}  // namespace sampling
