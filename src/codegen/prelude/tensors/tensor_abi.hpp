// The kernels that make tensors, in the form of patterns/index_abi.hpp.
#pragma once

#include "codegen/prelude/patterns/array_kernels.hpp"

namespace dsl::detail::prelude {

// NOLINTBEGIN(performance-enum-size): a narrower type would leave bytes of the arguments unset
enum class StoredAs : long { f32, f64, bf16, f16 };
enum class Filling : long { constant, uniform, normal };
// NOLINTEND(performance-enum-size)

// The type is not a template's, so that one compilation serves all.
struct GpuValues {
  void* data;
  StoredAs type;
};

struct FillValues {
  void operator()(long index) const;

  GpuValues values;
  long stride;
  Filling filling;
  double constant;
  unsigned long long key;
};

// The stored elements of a matrix, numbered row by row. A dense one has no index arrays.
struct GpuMatrix {
  bool is_dense() const { return pattern.offsets.data == nullptr; }
  long begin(long row) const { return is_dense() ? row * cols : pattern.offsets[row]; }
  long column(long element) const { return is_dense() ? element % cols : pattern.columns[element]; }
  long place(long element) const {
    return is_packed != 0 ? element * stride
                          : element / cols * row_stride + element % cols * stride;
  }

  GpuCsr pattern;
  long cols;
  GpuValues values;
  long is_packed, row_stride, stride;
};

// A bit for each item, and for each word of them the count of its marks, which a scan turns into
// the count of those before it. There is a word for the place after the last item.
struct GpuMarks {
  static constexpr int word_bits = 32;

  unsigned* words;
  long* ranks;
  long items;
};

// Kernels that mark are given every bit of the words.
struct MarkNonzeros {
  void operator()(long element) const;

  GpuMatrix matrix;
  GpuMarks marks;
};

// The entries of `keep` that pass the other filters, and whose rows of `a` and `x` share a column.
// Its items are the threads of an octet for each entry, and the marks start as 0.
struct MarkMeetings {
  void operator()(long thread) const;

  GpuCsr a, x, keep, drop;
  long lowest, highest;
  GpuMarks marks;
};

struct CountMarked {
  void operator()(long row) const;

  GpuMatrix matrix;
  GpuMarks marks;
  GpuIndices counts;
};

struct ListMarked {
  void operator()(long element) const;

  GpuMatrix matrix;
  GpuMarks marks;
  GpuIndices columns;
  GpuValues values;  // may be left out
};

// A position that is out of range becomes (0, 0), so that it is safe to go on until the host knows.
struct CheckTriplets {
  void operator()(long at) const {
    const long i = given_rows[at], j = given_cols[at];
    const bool is_inside = i >= 0 && i < row_extent && j >= 0 && j < col_extent;
    if (!is_inside) raise_atomically(from_first_stray, count - at);
    rows.set(at, is_inside ? i : 0);
    cols.set(at, is_inside ? j : 0);
    if (is_inside) counts.add(j);
  }

  GpuIndices given_rows, given_cols, rows, cols;
  long count, row_extent, col_extent;
  ColumnCounts counts;
  long* from_first_stray;  // how many triplets there are from that one on; starts as 0
};

// See `GroupedPositions`.
struct SumTriplets {
  void operator()(long entry) const;

  GpuIndices order, firsts;
  GpuValues given;
  long given_stride;
  GpuValues sums;
};

struct CountLargest {
  void operator()(long row) const {
    counts.set(row, smaller_of(most, matrix.begin(row + 1) - matrix.begin(row)));
  }

  GpuMatrix matrix;
  long most;
  GpuIndices counts;
};

inline constexpr long longest_row_for_a_warp = 2048;

// Its items are whole blocks of threads. Without offsets and values, row i has column i of the
// result, which is -1 if it is empty.
struct ListLargest {
  void operator()(long thread) const;

  GpuMatrix matrix;
  long most;
  long takes_long_rows;  // a block to each, and else the others, a warp to each
  GpuCsr result;
  GpuValues values;
};

// A `TopList` for each row, one after another.
struct GpuTopLists {
  const double* pairs;
  long length;
};

struct CountTopLists {
  void operator()(long row) const;

  GpuTopLists lists;
  GpuIndices counts;
};

struct SortTopLists {
  void operator()(long pair) const;

  GpuTopLists lists;
  GpuCsr result;
  GpuValues values;
};

}  // namespace dsl::detail::prelude
