// What the runtime hands to a GPU kernel, by value.
#pragma once

namespace dsl::detail::prelude {

inline constexpr int threads_per_block = 128;

struct GpuOperand {
  union {
    void* data;     // element (0, 0, 0)
    long offset;    // a generator's first position
    double number;  // a constant
  };
  const void* map;  // for each entry, where its value is, or -1
  long batch, row, col;
};

// A piece of a long row. After the pieces comes one record for each long row, with no entries.
struct GpuPiece {
  long row, first_piece, last_piece, begin, count;
};

// One launch of a sweep. Its items are dealt out to groups of threads within each segment: the
// whole batch, or one matrix if columns are summed.
struct GpuWork {
  const void* offsets;
  const void* columns;
  const GpuPiece* piece_table;
  const long* row_order;  // the rows that are not cut; null if that is all, in their own order
  long cols;              // of a grid
  long piece_length;      // of a grid
  long pieces;            // in one matrix
  long items;             // in one matrix, in this launch
  long segments, segment_items, segment_blocks;
  int phase;       // from 1; whole rows are done in the first launch
  int last_phase;  // the launch after it finishes the long rows
  void* partials;  // a record for each piece
  void* totals;    // a record for each group
  long records;    // of totals
};

template <int Operands, int Counts = 1>
struct SweepArguments {
  GpuWork work;
  GpuOperand operands[Operands];
  long feature_counts[Counts];
};

// Built-in kernels learn everything but their element type and function at run time.
struct BuiltInOperand {
  GpuOperand at;
  const void* offsets;  // null if it is dense
  const void* columns;
  long batch, rows, cols;
  long entries;
  int wide, on_host;  // as bools, they would leave bytes of the arguments unset
};

struct BuiltInArguments {
  BuiltInOperand in[5];
  BuiltInOperand out;
  double* partials;
  long partial_count;
  long corner_row, corner_col;  // of a part of a stack
};

// The kernels around a vendor's sparse solver.
struct SparseSolverArguments {
  BuiltInOperand matrix, from, to;
  double most_backward_error, most_forward_error;
  int* objection;  // set to 1 if a test fails
};

// The kernels around a vendor's factorization. Each uses only some of these.
struct FactorizationArguments {
  BuiltInOperand from, to;
  BuiltInOperand lu;  // the result of an `lu_factor`, or a triangle to substitute with
  char* doomed;       // for each pivot: whether the input alone shows that it fails
  int* infos;         // the vendor's verdicts
  void* pivots;
  long pivot_bytes;
  int* codes;
};

// The kernels around a vendor's decomposition of `a`. Each uses only some of these.
struct DecompositionArguments {
  BuiltInOperand a, from, to;
  long is_symmetric;  // only the lower triangle of `a` is read
  void* row_sizes;
  void* column_exponents;  // of a determinant
  void* units;             // for each matrix, the power of two that it is divided by
  int* infos;              // the vendor's verdicts
  void* pivots;
  long pivot_bytes;
  int* codes;
};

}  // namespace dsl::detail::prelude
