#include "runtime/patterns/shifted_rows.hpp"

#include <algorithm>

#include "runtime/patterns/pattern_memo.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// Marks each row after the first for which `holds(i, offsets, columns)`.
template <class Holds>
RowMarks rows_where(const Pattern& pattern, const Holds& holds) {
  RowMarks marks(pattern.rows());
  pattern.columns().visit([&]<class I>(const I* columns) {
    parallel_for(pattern.rows() - 1, static_cast<double>(pattern.entries()),
                 [&](Index first, Index last) {
                   const I* const offsets = pattern.offsets().as<I>();
                   auto* const marked = marks.data();
                   for (Index i = first + 1; i <= last; ++i)
                     marked[i] = holds(i, offsets, columns) ? 1 : 0;
                 });
  });
  return marks;
}

RowMarks rows_that_shift(const Pattern& pattern) {
  return rows_where(pattern, [](Index i, const auto* offsets, const auto* columns) {
    const Index length = offsets[i + 1] - offsets[i];
    if (length != offsets[i] - offsets[i - 1]) return false;
    for (Index entry = offsets[i]; entry < offsets[i + 1]; ++entry) {
      if (columns[entry] - 1 != columns[entry - length]) return false;
    }
    return true;
  });
}

}  // namespace

std::shared_ptr<const RowMarks> regular_runs(const Pattern& pattern) {
  constexpr Index shortest_run = 8, longest_run = 240;  // the latter is a whole number of vectors
  return PatternMemo::get<RowMarks>({PatternMemo::Key::Kind::regular_runs, {&pattern}}, [&] {
    const RowMarks shifted = rows_that_shift(pattern);
    RowMarks left;
    for_runs(&shifted, 0, pattern.rows(), [&](Index first, Index last) {
      if (last - first < shortest_run || pattern.length(first) > longest_regular_row) return;
      left.resize(pattern.rows());
      for (Index i = first; i < last; ++i)
        left[i] = static_cast<unsigned char>(std::min(last - i, longest_run));
    });
    return std::make_shared<const RowMarks>(std::move(left));
  });
}

std::shared_ptr<const RowMarks> shifted_rows(const Pattern& a, const Pattern& b) {
  return PatternMemo::get<RowMarks>({PatternMemo::Key::Kind::shifted_rows, {&a, &b}}, [&] {
    const RowMarks of_a = rows_that_shift(a), of_b = &a == &b ? of_a : rows_that_shift(b);
    return std::make_shared<const RowMarks>(
        rows_where(a, [own = of_a.data(), named = of_b.data()](Index i, const auto* offsets,
                                                               const auto* columns) {
          return own[i] != 0 && std::all_of(columns + offsets[i], columns + offsets[i + 1],
                                            [=](Index k) { return named[k] != 0; });
        }));
  });
}

}  // namespace dsl::detail
