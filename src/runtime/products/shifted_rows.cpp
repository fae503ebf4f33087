#include "runtime/products/shifted_rows.hpp"

#include <algorithm>
#include "runtime/parallel.hpp"
#include "runtime/pattern_memo.hpp"

namespace dsl::detail {
namespace {

/// Marks each row after the first for which `holds(i, offsets, columns)`.
template <class Holds>
std::vector<char> rows_where(const Pattern& pattern, const Holds& holds) {
  std::vector<char> marks(pattern.rows());
  pattern.columns().visit([&]<class I>(const I* columns) {
    parallel_for(pattern.rows() - 1, static_cast<double>(pattern.entries()),
                 [&](Index first, Index last) {
                   const I* const offsets = pattern.offsets().as<I>();
                   char* const marked = marks.data();
                   for (Index i = first + 1; i <= last; ++i)
                     marked[i] = holds(i, offsets, columns) ? 1 : 0;
                 });
  });
  return marks;
}

std::vector<char> rows_that_shift(const Pattern& pattern) {
  return rows_where(pattern, [](Index i, const auto* offsets, const auto* columns) {
    return row_shifts(i, offsets, columns);
  });
}

}  // namespace

std::shared_ptr<const std::vector<char>> shifted_rows(const Pattern& a, const Pattern& b) {
  return PatternMemo::get<std::vector<char>>({PatternMemo::Key::Kind::shifted_rows, {&a, &b}}, [&] {
    const std::vector<char> of_a = rows_that_shift(a), of_b = &a == &b ? of_a : rows_that_shift(b);
    return std::make_shared<const std::vector<char>>(
        rows_where(a, [own = of_a.data(), named = of_b.data()](Index i, const auto* offsets,
                                                               const auto* columns) {
          return own[i] != 0 && std::all_of(columns + offsets[i], columns + offsets[i + 1],
                                            [=](Index k) { return named[k] != 0; });
        }));
  });
}

}  // namespace dsl::detail
