#include "runtime/patterns/index_maps.hpp"

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/lists.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {
namespace {

/// With this many times more entries to look among than to find, they are searched and not walked.
constexpr Index mapping_by_search_pays_from_ratio = 8;

PatternMemo::Key key_of(const IndexMapFormula& formula, const Pattern& from, const Pattern& to,
                        Device device = cpu()) {
  return {PatternMemo::Key::Kind::index_map,
          {&from, &to},
          {formula.transposed ? 1 : 0, formula.row, formula.col, formula.of_list ? 1 : 0},
          device};
}

template <class From, class To>
void match_row(const Csr<From> from, Index row, std::span<const To> wanted, Index shift,
               From* map) {
  const std::span<const From> stored =
      row >= 0 && row < from.rows ? from.row(row) : std::span<const From>();
  const bool searches = std::ssize(stored) > mapping_by_search_pays_from_ratio * std::ssize(wanted);
  const From *at = stored.data(), *const end = at + stored.size();
  for (const To col : wanted) {
    if (searches) at = std::lower_bound(at, end, col + shift);
    while (at != end && *at < col + shift) ++at;
    *map++ = at != end && *at == col + shift ? static_cast<From>(at++ - from.columns) : -1;
  }
}

IndexMapPtr shifted_map(const Pattern& from, const Pattern& to, Index top, Index left,
                        const MemoryLimit& limit) {
  IndexMapPtr map = new_index_map(to.entries(), from, limit);
  visit_csr(from, [&]<class From>(const Csr<From>& stored) {
    visit_csr(to, [&](const auto& wanted) {
      parallel_for_each(to.rows(), 8 * static_cast<double>(to.entries()), [&](Index i) {
        match_row(stored, i + top, wanted.row(i), left, map->writable<From>() + wanted.offsets[i]);
      });
    });
  });
  return map;
}

IndexMapPtr searched_transposed_map(const Pattern& from, const Pattern& to,
                                    const MemoryLimit& limit) {
  IndexMapPtr map = new_index_map(to.entries(), from, limit);
  from.columns(), to.columns();
  parallel_for_each(to.rows(), 32 * static_cast<double>(to.entries()), [&](Index i) {
    for (Index entry = to.begin(i); entry < to.end(i); ++entry)
      map->set(entry, from.find(to.column(entry), i));
  });
  return map;
}

/// Through the transpose of `from`, if that was built with its sources.
IndexMapPtr transposed_map(const Pattern& from, const Pattern& to, const MemoryLimit& limit) {
  const PatternPtr transpose = known_transpose(from);
  const IndexMapPtr sources =
      transpose ? PatternMemo::known<IndexArray>(key_of({.transposed = true}, from, *transpose))
                : nullptr;
  if (!sources || mapping_by_search_pays_from_ratio * to.entries() < from.entries())
    return searched_transposed_map(from, to, limit);

  const IndexMapPtr in_transpose = index_map_for({}, *transpose, to, limit);
  IndexMapPtr map = new_index_map(to.entries(), from, limit);
  map->visit_writable([&]<class From>(From* composed) {
    in_transpose->visit([&, of = sources->as<From>()](const auto* places) {
      parallel_for_each(to.entries(), static_cast<double>(to.entries()), [=](Index entry) {
        const Index absent = places[entry] < 0 ? -1 : 0;
        composed[entry] = static_cast<From>(of[places[entry] & ~absent] | absent);
      });
    });
  });
  return map;
}

}  // namespace

IndexMapPtr index_map_for(const IndexMapFormula& formula, const Pattern& from, const Pattern& to,
                          const MemoryLimit& limit, Device device) {
  return PatternMemo::get<IndexArray>(key_of(formula, from, to, device), [&] {
    if (const DevicePatterns* gpu = patterns_on(device))
      return gpu->index_map(formula, from, to, limit);
    if (formula.of_list) return indices_by_column(from, to, limit);
    if (!formula.transposed) return shifted_map(from, to, formula.row, formula.col, limit);
    return from.entries() == 0 ? searched_transposed_map(from, to, limit)
                               : transposed_map(from, to, limit);
  });
}

void remember_index_map(const IndexMapFormula& formula, const Pattern& from, const Pattern& to,
                        const IndexMapPtr& map) {
  if (map)
    PatternMemo::get<IndexArray>(key_of(formula, from, to, map->device()), [&] { return map; });
}

}  // namespace dsl::detail
