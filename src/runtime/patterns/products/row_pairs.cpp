#include "runtime/patterns/products/row_pairs.hpp"

#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {

void HeldRow::hold(const Pattern& pattern, Index row) {
  std::uint8_t* const ranks = ranks_.data();
  Index* const first_entries = first_entries_.data();
  last_column_ = visit_csr(pattern, [=](const auto csr) {
    Index previous = -1, rank = 0;
    for (Index entry = csr.offsets[row], last = csr.offsets[row + 1]; entry < last; ++entry) {
      const Index col = csr.columns[entry];
      rank = rank * static_cast<Index>(word_of(col) == word_of(previous)) + 1;
      ranks[col] = static_cast<std::uint8_t>(rank);
      first_entries[word_of(col)] = entry - (rank - 1);
      previous = col;
    }
    return previous;
  });
}

void HeldRow::release(const Pattern& pattern, Index row) {
  visit_csr(pattern, [row, ranks = ranks_.data()](const auto csr) {
    for (const Index col : csr.row(row)) ranks[col] = 0;
  });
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
