#include "runtime/patterns/shifted_rows.hpp"

#include <algorithm>

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// Rows get a way of their own through a kernel if they hold this share of the entries.
constexpr double least_share = 0.25;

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

/// Whether row i is the row above, moved one column to the right.
constexpr auto follows = [](Index i, const auto* offsets, const auto* columns) {
  const Index length = offsets[i + 1] - offsets[i];
  if (length != offsets[i] - offsets[i - 1]) return false;
  for (Index entry = offsets[i]; entry < offsets[i + 1]; ++entry) {
    if (columns[entry] - 1 != columns[entry - length]) return false;
  }
  return true;
};

RowMarks rows_that_shift(const Pattern& pattern) { return rows_where(pattern, follows); }

/// From a sample of the rows: the share of the entries that follow those above them. It
/// spares an irregular pattern a pass over all.
double share_that_follows(const Pattern& pattern) {
  constexpr Index samples = 251;
  double following = 0, all = 1;
  visit_csr(pattern, [&](const auto& csr) {
    // The samples are unevenly spaced, so that no period of the rows hides from them.
    for (Index i = 1, step = csr.rows / samples, count = 0; i < csr.rows;
         i += step + 1 + count++ % 3) {
      const auto length = static_cast<double>(csr.length(i));
      all += length;
      if (follows(i, csr.offsets, csr.columns)) following += length;
    }
  });
  return following / all;
}

}  // namespace

std::shared_ptr<const RowMarks> regular_runs(const Pattern& pattern) {
  constexpr Index shortest_run = 8, longest_run = 240;  // the latter is a whole number of vectors
  return PatternMemo::get<RowMarks>({PatternMemo::Key::Kind::regular_runs, {&pattern}}, [&] {
    if (share_that_follows(pattern) < least_share) return std::make_shared<const RowMarks>();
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
  // Finding them reads all of `b`, of which a small `a` names little.
  if (a.names_few_rows()) return nullptr;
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
