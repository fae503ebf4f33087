// Runs of a tile's rows that a CPU kernel takes together.
#pragma once

#include "codegen/prelude/abi.hpp"
#include "codegen/prelude/lanes.hpp"

namespace dsl::detail::prelude {

// How many of the tile's rows, from `top` on, go through a kernel's stages in step.
inline long rows_in_step(long most, const Tile& tile, long top) {
  return most < tile.last_row - top ? most : tile.last_row - top;
}

// Rows of a pattern go one at a time unless they are short.
template <class I>
inline long rows_in_step(long most, const Tile& tile, long top, const I* offsets) {
  const long rows = rows_in_step(most, tile, top);
  return offsets[top + rows] - offsets[top] <= 8 * most ? rows : 1;
}

// The columns whose rows are asked for while those at `cols` are gathered, if `left` entries follow
// the row. Processors with AVX-512 have room in their first cache for a longer lead.
template <long RowBytes, class I>
inline const I* columns_ahead(const I* cols, long left) {
  constexpr long rows = (vector_bytes == 64 ? 16384 : 8192) / RowBytes;
  constexpr long lead = rows < 4 ? 4 : rows > 64 ? 64 : rows;
  return lead <= left ? cols + lead : cols;
}

template <class I>
inline long later_column(const I* columns, long entry, long entries) {
  constexpr long lead = 192;
  return columns[entry + lead < entries ? entry + lead : entry];
}

// How many of the tile's rows, from row i on, are a regular run.
inline long regular_rows(const KernelArguments& args, const Tile& tile, long i) {
  if (args.runs == nullptr) return 0;
  return args.runs[i] < tile.last_row - i ? args.runs[i] : tile.last_row - i;
}

// A regular run skips its indices, so the row after it would wait for each of its own in turn.
template <class I>
inline void prefetch_row(const KernelArguments& args, const I* offsets, const I* columns, long i,
                         long begin) {
  prefetch(args.runs, i);
  prefetch(offsets, i);
  prefetch(columns, begin);
  prefetch(columns, begin + 64 / long(sizeof(I)));
}

// How many of the tile's rows, from row i on, are empty. A few are not worth a mispredicted branch.
template <class I>
inline long empty_rows(const Tile& tile, long i, const I* offsets) {
  constexpr long fewest = 8;
  long last = i + fewest;
  if (last > tile.last_row || offsets[last] != offsets[i]) return 0;
  while (last < tile.last_row && offsets[last + 1] == offsets[i]) ++last;
  return last - i;
}

// Rows that end by this entry finish with a whole group. None do if the tile's are too short for
// that to pay.
template <class T, class I>
inline long last_end_of_groups(const Tile& tile, const I* offsets, long entries) {
  constexpr long group = group_of_entries<T>;
  const long in_tile = offsets[tile.last_row] - offsets[tile.first_row];
  return 2 * in_tile >= group * (tile.last_row - tile.first_row) ? entries - group : -1;
}

}  // namespace dsl::detail::prelude
