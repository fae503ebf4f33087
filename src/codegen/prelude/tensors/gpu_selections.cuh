// Sparse matrices of a matrix's nonzeros, of a mask's entries that a product reaches, and of
// triplets.
#pragma once

#include "codegen/prelude/sparse_products/gpu_team.cuh"
#include "codegen/prelude/tensors/duplicate_sum.hpp"
#include "codegen/prelude/tensors/gpu_values.cuh"

namespace dsl::detail::prelude {

// A warp's threads call it together, for the items of one word.
inline void mark_in_warp(GpuMarks marks, long item, bool is_marked) {
  const unsigned word = __ballot_sync(Warp::mask(), is_marked);
  if (!Warp::leads()) return;
  marks.words[item / marks.word_bits] = word;
  marks.ranks[item / marks.word_bits] = __popc(word);
}

inline unsigned bit_for(long item) { return 1U << item % GpuMarks::word_bits; }

inline void mark_alone(GpuMarks marks, long item) {
  atomicOr(marks.words + item / marks.word_bits, bit_for(item));
  add_atomically(marks.ranks + item / marks.word_bits, 1);
}

inline bool is_marked(GpuMarks marks, long item) {
  return (marks.words[item / marks.word_bits] & bit_for(item)) != 0;
}

inline long marks_before(GpuMarks marks, long item) {
  const long word = item / marks.word_bits;
  return marks.ranks[word] + __popc(marks.words[word] & (bit_for(item) - 1));
}

void MarkNonzeros::operator()(long element) const {
  mark_in_warp(marks, element,
               element < marks.items && value_at(matrix.values, matrix.place(element)) != 0);
}

// An octet shares the first row, which should be the shorter, and searches the second.
inline bool rows_meet(const GpuCsr& a, long i, const GpuCsr& x, long j) {
  const long end = a.offsets[i + 1], x_end = x.offsets[j + 1];
  long found = x.offsets[j];
  for (long first = a.offsets[i]; first < end; first += Octet::size) {
    bool meets = false;
    if (const long entry = first + Octet::lane(); entry < end) {
      found = x.columns.lower_bound(found, x_end, a.columns[entry]);
      meets = found < x_end && x.columns[found] == a.columns[entry];
    }
    if (__any_sync(Octet::mask(), meets)) return true;
  }
  return false;
}

void MarkMeetings::operator()(long thread) const {
  const long entry = thread / Octet::size, i = keep.row_of(entry), j = keep.columns[entry];
  if (j - i < lowest || j - i > highest || (drop.offsets.data && drop.find(i, j) >= 0)) return;
  const bool meet = a.length(i) <= x.length(j) ? rows_meet(a, i, x, j) : rows_meet(x, j, a, i);
  if (meet && Octet::leads()) mark_alone(marks, entry);
}

void CountMarked::operator()(long row) const {
  counts.set(row,
             marks_before(marks, matrix.begin(row + 1)) - marks_before(marks, matrix.begin(row)));
}

void ListMarked::operator()(long element) const {
  if (!is_marked(marks, element)) return;
  const long entry = marks_before(marks, element);
  columns.set(entry, matrix.column(element));
  if (values.data) copy_value(values, entry, matrix.values, matrix.place(element));
}

// One thread adds a position's duplicates, in the host's order, to get the host's bits.
void SumTriplets::operator()(long entry) const {
  const long first = firsts[entry], last = firsts[entry + 1];
  if (last == first + 1) return copy_value(sums, entry, given, order[first] * given_stride);
  DuplicateSum sum(value_at(given, order[first] * given_stride));
  for (long at = first + 1; at < last; ++at) sum.add(value_at(given, order[at] * given_stride));
  set_value(sums, entry, rounded_like(given, sum.total()));
}

}  // namespace dsl::detail::prelude
