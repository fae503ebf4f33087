#include "mpi/patterns/boundary.hpp"

#include <algorithm>

#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {
namespace {

constexpr Index least_rows_for_each_on_the_boundary = 16;

struct SelectedEntry {
  Index row, col, source;
};

/// `place(which boundary row, entry of it)` gives a position, or a negative row to leave it out.
template <class Place>
std::shared_ptr<const SelectedEntries> selected(const Pattern& extended, const Halo& halo,
                                                Index code, Index rows, Index cols,
                                                const Place& place) {
  return PatternMemo::get<SelectedEntries>(
      {PatternMemo::Key::Kind::distributed, {&extended}, {none, none, none, code}}, [&] {
        const Pattern& boundary = *halo.boundary();
        std::vector<SelectedEntry> entries;
        for (Index at = 0; at < boundary.rows(); ++at) {
          const Index row = boundary.column(at);
          for (Index entry = extended.begin(row); entry < extended.end(row); ++entry) {
            if (const auto [i, j] = place(at, entry); i >= 0) entries.push_back({i, j, entry});
          }
        }
        std::ranges::stable_sort(entries, {}, &SelectedEntry::row);

        const Index count = std::ssize(entries);
        const bool wide = needs_wide_indices(cols, count);
        const IndexArray offsets(rows + 1, wide), columns(count, wide);
        for (Index row = 0; row <= rows; ++row)
          offsets.set(row, std::ranges::lower_bound(entries, row, {}, &SelectedEntry::row) -
                               entries.begin());
        for (Index at = 0; at < count; ++at) columns.set(at, entries[at].col);
        return std::make_shared<const SelectedEntries>(SelectedEntries{
            std::make_shared<const Pattern>(rows, cols, offsets, columns),
            list_from(count, extended.entries(), [&](Index at) { return entries[at].source; })});
      });
}

}  // namespace

bool has_thin_boundary(const Halo& halo) {
  const Pattern& boundary = *halo.boundary();
  return boundary.rows() > 0 &&
         boundary.rows() * least_rows_for_each_on_the_boundary <= boundary.cols();
}

std::shared_ptr<const SelectedEntries> boundary_rows(const Pattern& extended, const Halo& halo) {
  return selected(extended, halo, 0, halo.boundary()->rows(), extended.cols(),
                  [&](Index at, Index entry) { return std::pair(at, extended.column(entry)); });
}

std::shared_ptr<const SelectedEntries> ghost_columns(const Pattern& extended, const Halo& halo) {
  return selected(
      extended, halo, 1, halo.ghost_count(), extended.rows(), [&](Index at, Index entry) {
        return std::pair(halo.ghost_at(extended.column(entry)), halo.boundary()->column(at));
      });
}

}  // namespace dsl::detail
