#include "mpi/patterns/boundary.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {
namespace {

/// The bytes that a node reads from its memory while it receives one: 200 GB/s against 12.5.
constexpr Index cost_of_a_received_byte = 16;
constexpr double cache_line_bytes = 64, index_bytes = 4;

/// A sixteenth of the entries are worth it just to absorb a neighbour's delay. Up to a quarter are
/// if they take less time than the exchange, which has a row of the operand for each ghost.
bool can_be_done_twice(Index entries, const Halo& halo) {
  const Index all = halo.entries().all;
  return entries <= std::clamp(cost_of_a_received_byte * halo.ghost_count(), all / 16, all / 4);
}

/// `for_each(take)` calls `take(row, column, entry of the whole)`, for each row in column order.
template <class ForEach>
std::shared_ptr<const SelectedEntries> selected(const Pattern& whole, Index rows, Index cols,
                                                const ForEach& for_each) {
  std::vector<Index> next(rows + 1);
  for_each([&](Index row, Index /*col*/, Index /*source*/) { ++next[row + 1]; });
  std::partial_sum(next.begin(), next.end(), next.begin());

  const Index count = next.back();
  const bool wide = needs_wide_indices(cols, count),
             has_wide_sources = needs_wide_indices(whole.entries(), count);
  MemoryLimit().check(
      IndexArray::bytes_for(count, wide) + IndexArray::bytes_for(count, has_wide_sources),
      [] { return "a part of a distributed pattern"; });
  const IndexArray offsets(rows + 1, wide), columns(count, wide), sources(count, has_wide_sources);
  for (Index row = 0; row <= rows; ++row) offsets.set(row, next[row]);
  for_each([&](Index row, Index col, Index source) {
    columns.set(next[row], col);
    sources.set(next[row]++, source);
  });
  return std::make_shared<const SelectedEntries>(
      SelectedEntries{std::make_shared<const Pattern>(rows, cols, offsets, columns),
                      new_list(sources, count, whole.entries())});
}

std::shared_ptr<const SelectedEntries> new_part(const Pattern& whole, PatternPart part,
                                                const Halo& halo) {
  const auto in_row = [&](Index row, const auto& visit) {
    for (Index entry = whole.begin(row); entry < whole.end(row); ++entry)
      visit(whole.column(entry), entry);
  };
  const auto is_ghost = [&](Index col) { return halo.ghost_at(col) != none; };
  const Pattern& boundary = *halo.boundary();
  if (part == PatternPart::own_entries) {
    return selected(whole, whole.rows(), halo.columns().count(), [&](const auto& take) {
      for (Index row = 0; row < whole.rows(); ++row) {
        in_row(row, [&](Index col, Index entry) {
          if (!is_ghost(col)) take(row, col - halo.own_begin(), entry);
        });
      }
    });
  }
  if (part == PatternPart::boundary_rows) {
    return selected(whole, boundary.rows(), whole.cols(), [&](const auto& take) {
      for (Index at = 0; at < boundary.rows(); ++at)
        in_row(boundary.column(at), [&](Index col, Index entry) { take(at, col, entry); });
    });
  }
  const auto for_each_ghost_entry = [&](const auto& take) {
    for (Index at = 0; at < boundary.rows(); ++at) {
      const Index row = boundary.column(at);
      in_row(row, [&](Index col, Index entry) {
        if (is_ghost(col)) take(row, col, entry);
      });
    }
  };
  if (part == PatternPart::ghost_entries)
    return selected(whole, whole.rows(), whole.cols(), for_each_ghost_entry);
  return selected(whole, halo.ghost_count(), whole.rows(), [&](const auto& take) {
    for_each_ghost_entry(
        [&](Index row, Index col, Index entry) { take(halo.ghost_at(col), row, entry); });
  });
}

}  // namespace

std::shared_ptr<const SelectedEntries> part_of(const PatternPtr& pattern, PatternPart part,
                                               const Halo& halo) {
  const PatternMemo::Key key{PatternMemo::Key::Kind::distributed,
                             {pattern.get(), halo.boundary().get()},
                             {none, none, none, static_cast<Index>(part)}};
  return PatternMemo::get<SelectedEntries>(
      key, [&] { return new_part(*pattern_on(cpu(), pattern), part, halo); });
}

bool has_thin_boundary(const Halo& halo) {
  return can_be_done_twice(halo.entries().on_boundary, halo);
}

bool has_few_ghost_entries(const Halo& halo) {
  return can_be_done_twice(halo.entries().of_ghosts, halo);
}

bool repays_splitting(const Halo& halo, Index width, Index element_bytes) {
  // All in bytes of memory traffic.
  const auto count = [](Index of) { return static_cast<double>(of); };
  const Halo::Entries& entries = halo.entries();
  const double row_bytes = count(width) * count(element_bytes);
  const double exchange = count(cost_of_a_received_byte * halo.ghost_count()) * row_bytes;
  const double own_work =
      count(entries.all - entries.of_ghosts) * std::max(row_bytes, cache_line_bytes);
  const double splitting = count(entries.all) * (count(element_bytes) + index_bytes) +
                           count(halo.boundary()->cols()) * row_bytes;
  return std::min(exchange, own_work) > splitting;
}

}  // namespace dsl::detail
