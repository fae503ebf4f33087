// Meeting row i of `a` with row j of `x`, for each position (i, j) of a mask.
//
// The longer row of a pair is held as a dense map, and the shorter one probes it, so the pair costs
// the shorter's length. On a power-law graph that is many times less than always holding the same
// side. Pairs whose longer row is `x`'s are reached through the transposed mask.
#pragma once

#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/pattern.hpp"
#include "runtime/patterns/products/bits.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {

class alignas(64) HeldRow {
 public:
  explicit HeldRow(Index cols) : ranks_(cols), first_entries_(words_for(cols)) {}

  static Index bytes_for(Index cols) { return cols + words_for(cols) * Index{sizeof(Index)}; }

  void hold(const Pattern& pattern, Index row);
  void release(const Pattern& pattern, Index row);

  bool has(Index col) const { return ranks_[col] != 0; }
  Index last_column() const { return last_column_; }
  /// The entry at a column that it has.
  Index entry_at(Index col) const { return first_entries_[word_of(col)] + ranks_[col] - 1; }

 private:
  std::vector<std::uint8_t> ranks_;  ///< each column's among those held in its word, from 1; else 0
  std::vector<Index> first_entries_;  ///< of each word
  Index last_column_ = -1;
};

class RowPairs {
 public:
  struct Pair {
    const HeldRow& held;
    bool holds_a;  ///< and `x` probes, or the other way round
    Index held_row, probing_row;
    Index place;  ///< in the mask if it holds `a`, else in the transposed mask
  };

  /// The patterns must outlive it.
  RowPairs(const Pattern& a, const Pattern& x, const Pattern& mask);

  /// The sum of `term(pair, the probing pattern as a Csr)`, in an order that does not depend on the
  /// threads. It allocates nothing.
  template <class Term>
  double sum(const Term& term) {
    const double holding_a = sum_holding(true, term);
    return holding_a + sum_holding(false, term);
  }

  Index mask_entry(const Pair& pair) const {
    return pair.holds_a ? pair.place : mask_.find(pair.probing_row, pair.held_row);
  }
  Index scratch_bytes() const { return std::ssize(held_rows_) * HeldRow::bytes_for(a_.cols()); }

 private:
  /// How many pairs ahead a probing row is asked for.
  static constexpr Index lead = 3;
  /// A pattern this small stays in the second cache, and asking only costs time.
  static constexpr Index most_cached_entries = Index{1} << 17;

  template <class I>
  [[gnu::always_inline]] static void fetch(const Csr<I>& csr, Index row, Index longest) {
    if (csr.length(row) > longest) return;
    constexpr Index lines = 6, per_line = 64 / sizeof(I);
    const Index first = csr.offsets[row], last = csr.offsets[row + 1];
    for (Index line = 0; line < lines; ++line)
      __builtin_prefetch(csr.columns + std::min(first + line * per_line, last));
  }

  template <class Term>
  double sum_holding(bool holds_a, const Term& term) {
    const Pattern& mask = holds_a ? mask_ : *transposed_mask_;
    const Chunks chunks(mask.rows());
    std::array<double, Chunks::most> sums;
    visit_csr(mask, [&](const auto& pairs) {
      visit_csr(holds_a ? x_ : a_, [&](const auto& other) {
        parallel_for_chunks(chunks, static_cast<int>(held_rows_.size()),
                            [&](int worker, Index chunk) {
                              sums[chunk] = sum_rows(held_rows_[worker], holds_a, pairs, other,
                                                     chunks.first(chunk), chunks.last(chunk), term);
                            });
      });
    });
    return std::accumulate(sums.begin(), sums.begin() + chunks.count, 0.0);
  }

  template <class M, class I, class Term>
  double sum_rows(HeldRow& held, bool holds_a, const Csr<M> mask, const Csr<I> other, Index first,
                  Index last, const Term& term) const {
    const Pattern& own = holds_a ? a_ : x_;
    const bool fetches = other.offsets[other.rows] > most_cached_entries;
    double sum = 0;
    for (Index row = first; row < last && mask.offsets[row] < mask.offsets[last]; ++row) {
      const Index begin = mask.offsets[row], end = mask.offsets[row + 1];
      if (begin == end) continue;
      const Index longest_probe = own.length(row) - (holds_a ? 0 : 1);
      bool holding = false;
      for (Index place = begin; place < end; ++place) {
        if (fetches && place + lead < end) fetch(other, mask.columns[place + lead], longest_probe);
        const Index probing = mask.columns[place], length = other.length(probing);
        if (length > longest_probe) continue;
        if (length > 0 && !std::exchange(holding, true)) held.hold(own, row);
        sum += term(Pair{held, holds_a, row, probing, place}, other);
      }
      if (holding) held.release(own, row);
    }
    return sum;
  }

  const Pattern &a_, &x_, &mask_;
  PatternPtr transposed_mask_;
  std::vector<HeldRow> held_rows_;  ///< one for each worker
};

}  // namespace dsl::detail
