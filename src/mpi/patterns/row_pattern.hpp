// This rank's rows of a distributed pattern.
#pragma once

#include <list>
#include <mutex>
#include <optional>

#include "api/tensors/shards.hpp"
#include "mpi/patterns/halo.hpp"

namespace dsl::detail {

/// A halo, and the pattern with its extended columns.
struct ExtendedPattern {
  Halo halo;
  PatternPtr pattern;
};

/// All ranks make one together, so it stands for one global pattern. Its halos are worked out once.
///
/// A square one is used with the halo of its own partition, so it keeps only those columns, and
/// finds the global ones again if they are asked for.
class RowPattern {
 public:
  /// `own_rows` has global columns. This keeps none of the caller's memory, and not that object.
  RowPattern(const PatternPtr& own_rows, std::shared_ptr<const Partitioning> rows);

  const Partitioning& rows() const { return *rows_; }
  bool is_square() const { return cols_ == rows_->extent(); }
  std::uint64_t identity() const { return identity_; }
  /// With either kind of columns. It lives as long as this does.
  const Pattern& stored() const { return *stored_; }

  PatternPtr with_global_columns() const;
  /// For an operand whose rows are divided so. It lives as long as this does.
  ExtendedPattern& extended_for(const Partitioning& columns) const;
  /// With the extended columns of a halo of `cover`, which has all the columns that this names.
  PatternPtr renumbered_as(const RowPattern& cover, const Halo& halo) const;

  /// Collective. Adds up the ranks' entries.
  void count_entries() const;
  std::optional<Index> global_entries() const { return global_entries_; }

  Index bytes() const;

 private:
  std::shared_ptr<const Partitioning> rows_;
  Index cols_;
  std::uint64_t identity_ = new_identity(), global_identity_;
  PatternPtr stored_;

  mutable std::recursive_mutex mutex_;
  mutable std::weak_ptr<const Pattern> global_;
  mutable std::list<ExtendedPattern> extended_;
  mutable std::optional<Index> global_entries_;
};

using RowPatternPtr = std::shared_ptr<const RowPattern>;

/// This rank's share of a distributed tensor, at the pattern if it is sparse.
TermPtr share_of(const Term& tensor, const PatternPtr& pattern);

/// Until the ranks have counted its entries, it has this rank's.
std::shared_ptr<const Shard> sparse_shard(const RowPatternPtr& pattern);
std::shared_ptr<const Shard> dense_shard(const Partitioning& partitioning, bool of_columns = false);

}  // namespace dsl::detail
