// Messages with the extents (edges, heads, channels). As any other array of three dimensions, they
// would be a batch with a matrix for each edge, and be stored. The library fuses them when the
// batch is the heads, so work on them is written with their first two axes swapped.
#pragma once

#include <span>

#include "items.hpp"

namespace dsl::detail::python {

/// Whether its second axis splits the columns of gathered rows, or joins a batch of heads.
bool has_heads(const Value& value);
/// Whether one of them has, and all are dense and broadcast to its dimensions.
bool broadcast_by_heads(std::span<const Value> values);

/// The batch (heads, rows, channels), of a value that broadcasts to `rank` dimensions: 3, or 2 for
/// one channel.
Value heads_first(const Value& value, Index rank);
/// The inverse.
Value rows_first(const Value& heads, Index rank);

}  // namespace dsl::detail::python
