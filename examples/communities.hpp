// A generated citation graph of any size. Each paper has a random generator of its own, so a rank
// can make its rows without the others, and the graph does not depend on how it is divided.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

namespace communities {

using dsl::Index;

/// A community is a run of papers on one topic, as it would be after a graph partitioner.
struct Sizes {
  Index papers, community, features, topics;
  /// The share of citations that go to any paper at all, and not to one of the same community.
  double far;
};

/// A row for each paper.
struct Graph {
  dsl::Sparse<float> cites;  ///< ones, of which one is on the diagonal
  dsl::Matrix<float> features;
  dsl::Sparse<float> labels;  ///< a 1 at the topic of a tenth of the papers, to learn from
};

/// Uniform in [0, 1), by Steele, Lea and Flood's SplitMix.
class Random {
 public:
  explicit Random(Index seed) : state_(mixed(seed)) {}

  double operator()() {
    return static_cast<double>(mixed(state_ += 0x9E3779B97F4A7C15) >> 11) * 0x1p-53;
  }
  Index below(Index limit) { return static_cast<Index>((*this)() * static_cast<double>(limit)); }

 private:
  static std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  std::uint64_t state_;
};

/// In order. Their number follows a power law, from 8 to 256 with a mean of 15.
inline std::vector<Index> cited_by(Index paper, const Sizes& sizes, Random& random) {
  const Index first = paper - paper % sizes.community;
  const Index peers = std::min(sizes.community, sizes.papers - first);
  std::vector<Index> cited(static_cast<std::size_t>(std::min(8 / std::sqrt(random()), 256.0)));
  for (Index& other : cited)
    other = random() < sizes.far ? random.below(sizes.papers) : first + random.below(peers);
  cited.push_back(paper);
  std::ranges::sort(cited);
  cited.erase(std::ranges::unique(cited).begin(), cited.end());
  return cited;
}

/// Collects the rows of a sparse matrix of ones.
class Ones {
 public:
  void add_row(const std::vector<Index>& cols) {
    cols_.insert(cols_.end(), cols.begin(), cols.end());
    offsets_.push_back(std::ssize(cols_));
  }

  dsl::Sparse<float> matrix(Index cols) const {
    return dsl::Sparse<float>::from_csr(std::ssize(offsets_) - 1, cols, offsets_, cols_,
                                        std::vector<float>(cols_.size(), 1));
  }

 private:
  std::vector<Index> offsets_ = {0}, cols_;
};

/// The papers from `begin` up to `end`. Their features only hint at their topics, so a model has to
/// use the graph to do well.
inline Graph generate(const Sizes& sizes, Index begin, Index end) {
  Ones cites, labels;
  const auto features = dsl::Matrix<float>::zeros(end - begin, sizes.features);
  for (Index paper = begin; paper < end; ++paper) {
    Random random(paper);
    const Index topic = paper / sizes.community % sizes.topics;
    cites.add_row(cited_by(paper, sizes, random));
    labels.add_row(random() < 0.1 ? std::vector{topic} : std::vector<Index>());
    float* const row = &features(paper - begin, 0);
    for (Index j = 0; j < sizes.features; ++j)
      row[j] = static_cast<float>(2 * random() - (j % sizes.topics == topic ? 0.7 : 1));
  }
  return {cites.matrix(sizes.papers), features, labels.matrix(sizes.topics)};
}

}  // namespace communities
