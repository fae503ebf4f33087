// Copying more than the caches hold.
#pragma once

#include "runtime/backend.hpp"

namespace dsl::detail {

/// An output of this size would not stay in the cache, so it is better written past it.
inline constexpr Index streams_from_bytes = Index{8} << 20;

/// Whether they are that large, and each is one run of memory in the same order.
bool can_stream_copy(const BoundOperand& from, const BoundOperand& to);

/// An ordinary store first reads the line that it replaces. This spares that third of the traffic.
void stream_copy(const BoundOperand& from, const BoundOperand& to);

}  // namespace dsl::detail
