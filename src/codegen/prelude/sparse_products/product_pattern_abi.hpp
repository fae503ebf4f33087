// What the runtime hands to the kernels that find a sparse product's pattern.
#pragma once

#include "codegen/prelude/patterns/index_abi.hpp"

namespace dsl::detail::prelude {

// A team's hash table has room for this many bytes of columns for each of its threads.
inline constexpr int hashed_bytes_per_thread = 64;
// A longer row of `a` is heavy, and its terms are estimated from this many of its entries.
inline constexpr long most_light_sources = 256;
// A heavy row is cut into parts of about this many terms.
inline constexpr long terms_per_part = 1 << 15, most_parts = 256;

// One of the equal ranges of columns that a row is cut into.
struct RowPart {
  long row;
  int index, parts;
  long count;
};

// They start as 0.
struct HeavyTallies {
  unsigned long long rows;
  unsigned long long parts;       // that were asked for
  unsigned long long tickets[2];  // that blocks have drawn, while counting and while listing
};

// Counting the light rows fills these in, in no fixed order.
struct HeavyRows {
  HeavyTallies* tallies;
  long* rows;  // those that are not cut
  RowPart* parts;
  long part_room;
};

// See `ProductFilter`. A mask that is left out has null arrays.
struct ProductPatternArguments {
  GpuCsr a, b, keep, drop;
  long cols, lowest, highest;
  GpuCsr result;  // its offsets are at first the rows' counts, which start as 0
  HeavyRows heavy;
};

}  // namespace dsl::detail::prelude
