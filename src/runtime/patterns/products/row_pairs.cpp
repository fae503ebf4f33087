#include "runtime/patterns/products/row_pairs.hpp"

#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {

void HeldRow::hold(const Pattern& pattern, Index row) {
  std::uint8_t* const ranks = ranks_.data();
  Index previous = -1, rank = 0;
  for (Index entry = pattern.begin(row), last = pattern.end(row); entry < last; ++entry) {
    const Index col = pattern.column(entry);
    rank = word_of(col) == word_of(previous) ? rank + 1 : 1;
    ranks[col] = static_cast<std::uint8_t>(rank);
    first_entries_[word_of(col)] = entry - (rank - 1);
    previous = col;
  }
  last_column_ = previous;
}

void HeldRow::release(const Pattern& pattern, Index row) {
  for (Index entry = pattern.begin(row), last = pattern.end(row); entry < last; ++entry)
    ranks_[pattern.column(entry)] = 0;
}

RowPairs::RowPairs(const Pattern& a, const Pattern& x, const Pattern& mask)
    : a_(a), x_(x), mask_(mask), transposed_mask_(transposed_pattern(mask)) {
  const auto mean_length =
      static_cast<double>(a.entries()) / static_cast<double>(std::max<Index>(a.rows(), 1));
  const int workers = workers_for(static_cast<double>(mask.entries()) * (16 + mean_length));
  MemoryLimit().check(workers * HeldRow::bytes_for(a.cols()),
                      [] { return "the maps of a masked product"; });
  held_rows_.assign(workers, HeldRow(a.cols()));
}

}  // namespace dsl::detail
