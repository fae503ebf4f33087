#include "runtime/patterns/joins/assembly.hpp"

#include <algorithm>

#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_builder.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {
namespace {

/// An element that goes into a row of the result.
struct Contribution {
  Index col, element;
  auto operator<=>(const Contribution&) const = default;
};
using Contributions = std::vector<Contribution>;

/// `count(i)` is the number of contributions to row i, and `list(i, contributions)` appends them.
template <class Count, class List>
Assembly from_contributions(Index rows, Index cols, Index elements, const Count& count,
                            const List& list) {
  MemoryLimit().check(IndexArray::bytes_for(saturating_sum(rows, 1), true),
                      [&] { return fmt::format("assemble: the offsets of {} rows", rows); });
  std::vector<Index> starts(rows + 1);
  for (Index i = 0; i < rows; ++i) starts[i + 1] = saturating_sum(starts[i], count(i));
  const Index total = starts[rows];
  const bool wide = needs_wide_indices(cols, total),
             wide_sources = needs_wide_indices(elements, total);
  check_room_to_assemble(MemoryLimit(), total, wide || wide_sources);
  const IndexArray sorted_cols(total, wide), sorted_elements(total, wide_sources);

  PatternBuilder builder({rows, cols, wide});
  const auto starts_entry = [&](Index i, Index at) {
    return at == starts[i] || sorted_cols[at] != sorted_cols[at - 1];
  };
  const double work = static_cast<double>(rows) + static_cast<double>(total);
  parallel_for(rows, 16 * work, [&](Index first, Index last) {
    Contributions row;
    for (Index i = first; i < last; ++i) {
      row.clear();
      list(i, row);
      std::ranges::sort(row);
      Index at = starts[i], entries = 0;
      for (const auto& [col, element] : row) {
        sorted_cols.set(at, col);
        sorted_elements.set(at, element);
        entries += starts_entry(i, at++) ? 1 : 0;
      }
      builder.set_count(i, entries);
    }
  });
  builder.allocate_counted_entries();

  const Index entries = builder.offsets[rows];
  const IndexArray first_elements(entries + 1, wide_sources);
  first_elements.set(entries, total);
  parallel_for_each(rows, 2 * work, [&](Index i) {
    for (Index at = starts[i], entry = builder.offsets[i]; at < starts[i + 1]; ++at) {
      if (!starts_entry(i, at)) continue;
      builder.columns.set(entry, sorted_cols[at]);
      first_elements.set(entry++, at);
    }
  });
  return {builder.finished(),
          std::make_shared<const Pattern>(entries, elements, first_elements, sorted_elements)};
}

Assembly find_assembly(const Pattern& row_dofs, const Pattern& col_dofs, const Shape& elements) {
  const PatternPtr element_rows = transposed_pattern(row_dofs);
  const Index width = elements.cols;
  return from_contributions(
      row_dofs.cols(), col_dofs.cols(), element_count(elements),
      [&](Index i) { return element_rows->length(i) * width; },
      [&](Index i, Contributions& row) {
        for (Index at = element_rows->begin(i); at < element_rows->end(i); ++at) {
          const Index own = element_rows->column(at), first_dof = own / elements.rows * width;
          for (Index j = 0; j < width; ++j)
            row.push_back({col_dofs.column(first_dof + j), own * width + j});
        }
      });
}

/// Lists the elements of one entry of the whole, for a column of the part.
void add_entry(const Assembly& whole, Index entry, Index col, Contributions& row) {
  for (Index at = whole.sources->begin(entry); at < whole.sources->end(entry); ++at)
    row.push_back({col, whole.sources->column(at)});
}

Assembly rows_of_assembly(const Assembly& whole, const Pattern& list) {
  const Pattern &pattern = *whole.pattern, &sources = *whole.sources;
  return from_contributions(
      list.rows(), pattern.cols(), sources.cols(),
      [&](Index i) {
        return sources.begin(pattern.end(list.column(i))) -
               sources.begin(pattern.begin(list.column(i)));
      },
      [&](Index i, Contributions& row) {
        for (Index entry = pattern.begin(list.column(i)); entry < pattern.end(list.column(i));
             ++entry)
          add_entry(whole, entry, pattern.column(entry), row);
      });
}

Assembly columns_of_assembly(const Assembly& whole, const Pattern& list) {
  const Pattern& pattern = *whole.pattern;
  const PatternPtr places = transposed_pattern(list);
  return from_contributions(
      pattern.rows(), list.rows(), whole.sources->cols(),
      [&](Index i) {
        Index count = 0;
        for (Index entry = pattern.begin(i); entry < pattern.end(i); ++entry)
          count += whole.sources->length(entry) * places->length(pattern.column(entry));
        return count;
      },
      [&](Index i, Contributions& row) {
        for (Index entry = pattern.begin(i); entry < pattern.end(i); ++entry) {
          const Index col = pattern.column(entry);
          for (Index at = places->begin(col); at < places->end(col); ++at)
            add_entry(whole, entry, places->column(at), row);
        }
      });
}

}  // namespace

void check_room_to_assemble(const MemoryLimit& limit, Index elements, bool wide) {
  limit.check(IndexArray::bytes_for(saturating_product(elements, 2), wide),
              [&] { return fmt::format("assemble: the places of {} elements", elements); });
}

std::shared_ptr<const Assembly> assembly_of(const Pattern& row_dofs, const Pattern& col_dofs,
                                            const Shape& elements) {
  const PatternMemo::Key key{PatternMemo::Key::Kind::assembly,
                             {&row_dofs, &col_dofs},
                             {elements.batch, elements.rows, elements.cols},
                             gpu_among(row_dofs.device(), col_dofs.device())};
  return PatternMemo::get<Assembly>(key, [&] {
    const DevicePatterns* const gpu = patterns_on(key.device);
    return std::make_shared<const Assembly>(gpu != nullptr
                                                ? gpu->assembly(row_dofs, col_dofs, elements)
                                                : find_assembly(row_dofs, col_dofs, elements));
  });
}

std::shared_ptr<const Assembly> part_of_assembly(const Assembly& whole, const Pattern& list,
                                                 bool of_columns) {
  const PatternMemo::Key key{PatternMemo::Key::Kind::assembly,
                             {whole.pattern.get(), whole.sources.get(), &list},
                             {of_columns ? 1 : 0},
                             gpu_among(whole.pattern->device(), list.device())};
  return PatternMemo::get<Assembly>(key, [&] {
    if (const DevicePatterns* gpu = patterns_on(key.device))
      return std::make_shared<const Assembly>(gpu->part_of_assembly(whole, list, of_columns));
    return std::make_shared<const Assembly>(of_columns ? columns_of_assembly(whole, list)
                                                       : rows_of_assembly(whole, list));
  });
}

}  // namespace dsl::detail
