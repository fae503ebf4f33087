// How rows are divided among ranks, and which operations can be written on them.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "graph/ops/operand_check.hpp"

namespace dsl::detail {

class Ranks;

/// An extent, cut into a run for each rank. Every rank knows all the cuts.
class Partitioning : public std::enable_shared_from_this<Partitioning> {
 public:
  /// Rank r owns from `cuts[r]` up to `cuts[r + 1]`. Partitionings with one `identity` are equal.
  Partitioning(std::shared_ptr<const Ranks> ranks, int rank, std::vector<Index> cuts,
               std::uint64_t identity)
      : ranks_(std::move(ranks)), rank_(rank), cuts_(std::move(cuts)), identity_(identity) {}

  const std::shared_ptr<const Ranks>& ranks() const { return ranks_; }
  int rank() const { return rank_; }
  int rank_count() const { return static_cast<int>(cuts_.size()) - 1; }
  const std::vector<Index>& cuts() const { return cuts_; }
  std::uint64_t identity() const { return identity_; }
  Index extent() const { return cuts_.back(); }

  // This rank's run.
  Index begin() const { return cuts_[rank_]; }
  Index end() const { return cuts_[rank_ + 1]; }
  Index count() const { return end() - begin(); }
  bool owns(Index index) const { return index >= begin() && index < end(); }

  int owner_of(Index index) const {
    return static_cast<int>(std::ranges::upper_bound(cuts_, index) - cuts_.begin()) - 1;
  }

  bool operator==(const Partitioning& other) const {
    return this == &other || (ranks_ == other.ranks_ && cuts_ == other.cuts_);
  }

 private:
  std::shared_ptr<const Ranks> ranks_;
  int rank_;
  std::vector<Index> cuts_;
  std::uint64_t identity_;
};

/// That of the transpose.
inline Distribution mirrored(const Distribution& of) { return {of.cols, of.rows}; }

/// That of a result with this shape. A sparse value is held by its rows or by its columns, and
/// never both. Throws `Error` for an operation that would need all of a distributed operand on one
/// rank, and `ShapeError` for partitions that differ.
Distribution result_distribution(const OperandCheck& check, const Shape& result);

}  // namespace dsl::detail
