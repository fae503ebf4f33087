#include "runtime/patterns/derivations.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/patterns/counting_sort.hpp"
#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/device_patterns.hpp"

namespace dsl::detail {
namespace {

/// `sources` may be null.
template <class I, class Column>
void place_transposed(const Csr<I> a, Index first_row, Index last_row, I* next, Column* columns,
                      I* sources) {
  constexpr Index lead = 16;
  constexpr Index most_cached_entries = 1 << 16;
  const Index last_led = a.offsets[a.rows] <= most_cached_entries ? 0 : a.offsets[last_row] - lead;
  for (Index i = first_row; i < last_row; ++i) {
    for (I entry = a.offsets[i], end = a.offsets[i + 1]; entry < end; ++entry) {
      if (entry < last_led) {
        const I later = next[a.columns[entry + lead]];
        __builtin_prefetch(columns + later, 1);
        if (sources != nullptr) __builtin_prefetch(sources + later, 1);
      }
      const I place = next[a.columns[entry]]++;
      columns[place] = static_cast<Column>(i);
      if (sources != nullptr) sources[place] = entry;
    }
  }
}

template <class I>
Derived transposition_of(const PatternRequest& request, const Pattern& pattern, const Csr<I> a,
                         bool with_sources) {
  PatternBuilder builder(request);
  CountingSort<I> sort(pattern.entries(), pattern.cols(), [a](Index part, Index parts, I* counts) {
    const Index end = a.offsets[a.first_row_of_part(part + 1, parts)];
    for (Index entry = a.offsets[a.first_row_of_part(part, parts)]; entry < end; ++entry)
      ++counts[a.columns[entry]];
  });
  builder.offsets.visit_writable([&](auto* offsets) { sort.list_sizes(offsets + 1); });
  builder.allocate_counted_entries();
  const IndexMapPtr sources =
      with_sources ? new_index_map(pattern.entries(), pattern, request.limit) : nullptr;
  builder.columns.visit_writable([&](auto* columns) {
    sort.place_items([&](Index part, Index parts, I* next) {
      place_transposed(a, a.first_row_of_part(part, parts), a.first_row_of_part(part + 1, parts),
                       next, columns, sources ? sources->writable<I>() : nullptr);
    });
  });
  return {builder.finished(), {sources}};
}

/// The columns of a row that lie in [first, last).
template <class I>
std::span<const I> columns_between(std::span<const I> row, Index first, Index last) {
  if (!row.empty() && row.front() < first) row = {std::ranges::lower_bound(row, first), row.end()};
  if (!row.empty() && row.back() >= last) row = {row.begin(), std::ranges::lower_bound(row, last)};
  return row;
}

}  // namespace

IndexMapPtr new_index_map(Index entries, const Pattern& from, const MemoryLimit& limit,
                          Device device) {
  limit.on(queue_for(device)).check(IndexArray::bytes_for(entries, from.wide()), [&] {
    return fmt::format("an index map of {} entries", entries);
  });
  return std::make_shared<const IndexArray>(entries, from.wide(), device);
}

Derived transposition(const PatternRequest& request, const Pattern& a, bool with_sources) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->transposition(request, a, with_sources);
  return visit_csr(
      a, [&](const auto& csr) { return transposition_of(request, a, csr, with_sources); });
}

Derived window_of(const PatternRequest& request, const Pattern& a, Index top, Index left,
                  const Band& band, bool with_sources) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->window_of(request, a, top, left, band, with_sources);
  PatternBuilder builder(request);
  const Index first_row = std::clamp<Index>(top, 0, a.rows());
  const Index last_row = std::clamp(saturating_sum(top, request.rows), first_row, a.rows());
  const auto work = static_cast<double>(8 * request.rows + a.begin(last_row) - a.begin(first_row));
  const IndexMapPtr starts = new_index_map(request.rows, a, request.limit);
  IndexMapPtr sources;
  visit_csr(a, [&]<class I>(const Csr<I>& csr) {
    parallel_for_each(request.rows, work, [&](Index i) {
      if (top + i < 0 || top + i >= csr.rows) return builder.set_count(i, 0);
      const auto kept =
          columns_between(csr.row(top + i), left + band.first(i), left + band.last(i));
      starts->writable<I>()[i] = static_cast<I>(kept.data() - csr.columns);
      builder.set_count(i, std::ssize(kept));
    });
    builder.allocate_counted_entries();
    if (with_sources) sources = new_index_map(builder.offsets[request.rows], a, request.limit);
    builder.columns.visit_writable([&]<class Column>(Column* columns) {
      parallel_for_each(request.rows, work,
                        [=, offsets = builder.offsets.as<Column>(), start = starts->as<I>(),
                         map = sources ? sources->writable<I>() : nullptr](Index i) {
                          const Index first = offsets[i], count = offsets[i + 1] - first;
                          for (Index at = 0; at < count; ++at) {
                            const Index source = start[i] + at;
                            columns[first + at] = static_cast<Column>(csr.columns[source] - left);
                            if (map != nullptr) map[first + at] = static_cast<I>(source);
                          }
                        });
    });
  });
  return {builder.finished(), {sources}};
}

PatternPtr united(const PatternRequest& request, std::span<const Pattern* const> terms) {
  if (const DevicePatterns* gpu = patterns_on(request.device())) return gpu->united(request, terms);
  double work = 0;
  for (const Pattern* term : terms) {
    term->columns();
    work += static_cast<double>(8 * term->entries() + request.rows);
  }
  const auto list = [&](Index i, PatternBuilder::Columns& out) {
    for (const Pattern* term : terms) {
      for (Index entry = term->begin(i); entry < term->end(i); ++entry)
        out.push_back(term->column(entry));
    }
    std::ranges::sort(out);
    out.erase(std::unique(out.begin(), out.end()), out.end());
  };
  return PatternBuilder(request).from_rows(work, list);
}

PatternPtr renumbered(const PatternRequest& request, const Pattern& a, const Pattern& b) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->renumbered(request, a, b);
  PatternBuilder::Columns used;
  for (const Pattern* each : {&a, &b}) {
    for (Index entry = 0; entry < each->entries(); ++entry) used.push_back(each->column(entry));
  }
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  const auto list = [&](Index i, PatternBuilder::Columns& out) {
    for (Index entry = a.begin(i); entry < a.end(i); ++entry)
      out.push_back(std::ranges::lower_bound(used, a.column(entry)) - used.begin());
  };
  return PatternBuilder(request).from_rows(16 * static_cast<double>(a.entries()), list);
}

}  // namespace dsl::detail
