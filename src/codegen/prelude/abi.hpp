// What the runtime hands to a generated kernel.
#pragma once

namespace dsl::detail::prelude {

struct KernelOperand {
  void* data;       // element (0, 0, 0)
  const void* map;  // for each entry, where its value is, or -1
  long offset;      // a generator's first position
  long batch, row, col;
  bool streams;  // is written past the cache
};

struct KernelArguments {
  const KernelOperand* operands;
  const void* offsets;
  const void* columns;
  long entries;
  const unsigned char* runs;  // see runtime/patterns/shifted_rows.hpp
  const long* feature_counts;
};

// Whole rows of one matrix, or a piece of one long row. After its pieces, a long row is visited
// once more with no entries, to store what it has for the row.
struct Tile {
  long batch;
  long first_row, last_row;
  long first_entry, last_entry;
  int phase;  // 0 for whole rows
  bool stores_entries, stores_rows;
  void* partials;      // where a piece leaves the reductions of its phase
  const void* merged;  // the whole row's reductions of earlier phases
  void* totals;        // where the tile leaves its share of sums over rows
  void* scratch;       // the thread's own, for panels
};

}  // namespace dsl::detail::prelude
