#include "mpi/patterns/halo.hpp"

#include <algorithm>

#include "runtime/memory/memory_limit.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// The same rows and entries, with `column(old)` in place of each column. That must keep their
/// order.
template <class Column>
PatternPtr with_columns(const Pattern& pattern, Index cols, std::uint64_t identity,
                        const Column& column) {
  const Index entries = pattern.entries();
  const bool wide = needs_wide_indices(cols, entries);
  MemoryLimit().check(IndexArray::bytes_for(entries, wide),
                      [] { return "the columns of a distributed pattern"; });
  const IndexArray& before = pattern.columns();
  const IndexArray after(entries, wide);
  parallel_for_each(entries, 4 * static_cast<double>(entries),
                    [&](Index entry) { after.set(entry, column(before[entry])); });
  const IndexArray& offsets = pattern.offsets();
  return std::make_shared<const Pattern>(
      pattern.rows(), cols,
      offsets.owned() && offsets.wide() == wide ? offsets : offsets.copy(pattern.rows() + 1, wide),
      after, identity);
}

void sort_and_deduplicate(std::vector<Index>& indices) {
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
}

}  // namespace

Halo::Halo(const Pattern& own_rows, std::shared_ptr<const Partitioning> columns)
    : columns_(std::move(columns)), entries_{own_rows.entries()} {
  std::vector<Index> boundary;
  // A ghost may be named very often, so the list is thinned whenever it has doubled.
  std::size_t thin_at = 1 << 16;
  for (Index row = 0; row < own_rows.rows(); ++row) {
    const std::size_t before = ghosts_.size();
    for (Index entry = own_rows.begin(row); entry < own_rows.end(row); ++entry) {
      if (const Index column = own_rows.column(entry); !columns_->owns(column))
        ghosts_.push_back(column);
    }
    if (ghosts_.size() == before) continue;
    boundary.push_back(row);
    entries_.of_ghosts += static_cast<Index>(ghosts_.size() - before);
    entries_.on_boundary += own_rows.end(row) - own_rows.begin(row);
    if (ghosts_.size() < thin_at) continue;
    sort_and_deduplicate(ghosts_);
    thin_at = std::max(thin_at, 2 * ghosts_.size());
  }
  sort_and_deduplicate(ghosts_);
  ghosts_.shrink_to_fit();

  const auto ghosts_before = [&](Index column) {
    return std::ranges::lower_bound(ghosts_, column) - ghosts_.begin();
  };
  ghosts_below_ = ghosts_before(columns_->begin());
  for (Index first = 0; first < ghost_count(); first += ghost_runs_.back().count) {
    const int owner = columns_->owner_of(ghosts_[first]);
    ghost_runs_.push_back({owner, first, ghosts_before(columns_->cuts()[owner + 1]) - first});
  }
  boundary_ =
      list_from(std::ssize(boundary), own_rows.rows(), [&](Index at) { return boundary[at]; });
  note_wanted({});
}

void Halo::note_wanted(const std::vector<Index>& rows) {
  wanted_ = list_from(std::ssize(rows), columns_->count(),
                      [&](Index at) { return rows[at] - columns_->begin(); });
  wanted_places_ =
      list_from(std::ssize(rows), width(), [&](Index at) { return extended_column(rows[at]); });
}

void Halo::link() {
  Communicator::Lists needs{std::vector<Index>(columns_->rank_count()), ghosts_};
  for (const Run& run : ghost_runs_) needs.counts[run.rank] = run.count;
  const Communicator::Lists asked = communicator_of(*columns_).all_to_all(needs);
  if (is_linked_) return;

  note_wanted(asked.items);
  wanted_runs_.clear();
  Index first = 0;
  for (int rank = 0; rank < columns_->rank_count(); first += asked.counts[rank++]) {
    if (asked.counts[rank] > 0) wanted_runs_.push_back({rank, first, asked.counts[rank]});
  }
  is_linked_ = true;
}

Index Halo::extended_column(Index global) const {
  if (columns_->owns(global)) return global - columns_->begin() + ghosts_below_;
  return place_of_ghost(std::ranges::lower_bound(ghosts_, global) - ghosts_.begin());
}

Index Halo::global_column(Index extended) const {
  const Index ghost = ghost_at(extended);
  return ghost != none ? ghosts_[ghost] : columns_->begin() + extended - ghosts_below_;
}

PatternPtr Halo::renumbered(const Pattern& global) const {
  return with_columns(global, width(), 0, [&](Index column) { return extended_column(column); });
}

PatternPtr Halo::restored(const Pattern& extended, std::uint64_t identity) const {
  return with_columns(extended, columns_->extent(), identity,
                      [&](Index column) { return global_column(column); });
}

PatternPtr Halo::extended_columns() const {
  return list_from(width(), columns_->extent(), [&](Index at) { return global_column(at); });
}

Index Halo::bytes() const {
  return ghost_count() * Index{sizeof(Index)} + wanted_->bytes() + wanted_places_->bytes() +
         boundary_->bytes();
}

}  // namespace dsl::detail
