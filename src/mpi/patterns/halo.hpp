// Which rows of a distributed operand a rank's share of a pattern reads, and who has them.
#pragma once

#include <vector>

#include "graph/sizes/distribution.hpp"
#include "mpi/ranks/communicator.hpp"
#include "runtime/patterns/lists.hpp"

namespace dsl::detail {

/// The columns that the pattern names and other ranks own are its *ghosts*. They and this rank's
/// own columns make the *extended* columns, which keep their global order. So the entries of a
/// pattern stay in their places when it is renumbered, and so do its values.
class Halo {
 public:
  /// Consecutive items of a list, which all come from one rank or go to one.
  struct Run {
    int rank;
    Index first, count;
  };

  /// Counts of the pattern's entries.
  struct Entries {
    Index all = 0, of_ghosts = 0;
    Index on_boundary = 0;  ///< in the rows that name a ghost
  };

  /// Of a pattern with global columns, on the host. This needs no other rank.
  Halo(const Pattern& own_rows, std::shared_ptr<const Partitioning> columns);

  /// Collective. Tells each rank which of its rows are ghosts here.
  void link();
  bool is_linked() const { return is_linked_; }

  const Partitioning& columns() const { return *columns_; }
  const Entries& entries() const { return entries_; }
  Index ghost_count() const { return std::ssize(ghosts_); }
  /// Whether any row travels, to this rank or from it.
  bool has_neighbours() const { return ghost_count() + wanted_->rows() > 0; }
  Index width() const { return ghost_count() + columns_->count(); }
  /// The extended column of this rank's first.
  Index own_begin() const { return ghosts_below_; }
  Index place_of_ghost(Index ghost) const {
    return ghost < ghosts_below_ ? ghost : ghost + columns_->count();
  }
  /// The other way; none for a column of this rank's own.
  Index ghost_at(Index place) const {
    if (place < ghosts_below_) return place;
    return place < ghosts_below_ + columns_->count() ? none : place - columns_->count();
  }

  /// With extended columns, of which the pattern must name no others.
  PatternPtr renumbered(const Pattern& global) const;
  /// The other way. Equal results are given one `identity`.
  PatternPtr restored(const Pattern& extended, std::uint64_t identity) const;

  const std::vector<Run>& ghost_runs() const { return ghost_runs_; }
  const std::vector<Run>& wanted_runs() const { return wanted_runs_; }

  // Lists of indices.
  /// The rows of this rank that others read, counted from its first. None until it is linked.
  const PatternPtr& wanted() const { return wanted_; }
  /// The same, among the extended columns.
  const PatternPtr& wanted_places() const { return wanted_places_; }
  /// The rows of the pattern that name a ghost.
  const PatternPtr& boundary() const { return boundary_; }
  /// The extended columns, among the global ones.
  PatternPtr extended_columns() const;

  Index bytes() const;

 private:
  void note_wanted(const std::vector<Index>& rows);
  Index extended_column(Index global) const;
  Index global_column(Index extended) const;

  std::shared_ptr<const Partitioning> columns_;
  std::vector<Index> ghosts_;
  Index ghosts_below_ = 0;
  Entries entries_;
  std::vector<Run> ghost_runs_, wanted_runs_;
  PatternPtr wanted_, wanted_places_, boundary_;
  bool is_linked_ = false;
};

inline const Communicator& communicator_of(const Partitioning& partitioning) {
  return static_cast<const Communicator&>(*partitioning.ranks());
}

/// The list of `index(place)` for so many places.
template <class IndexAt>
PatternPtr list_from(Index length, Index extent, const IndexAt& index) {
  const IndexArray ids(length, needs_wide_indices(extent, length));
  for (Index place = 0; place < length; ++place) ids.set(place, index(place));
  return new_list(ids, length, extent);
}

}  // namespace dsl::detail
