// Reducing a strided run of elements.
#pragma once

#include "ir/monoids.hpp"
#include "runtime/cpu/loops.hpp"

namespace dsl::detail {

/// `total`, combined with `count` elements. A sum goes in blocks, so that its error stays small.
template <class Combiner, class T>
double folded(Combiner /*monoid*/, double total, const T* data, Index stride, Index count) {
  if constexpr (std::is_same_v<Combiner, prelude::Sum>) {
    return total + (stride == 1
                        ? blocked_sum<T>(count, [&](Index at) { return data[at]; })
                        : blocked_sum<T>(count, [&](Index at) { return data[at * stride]; }));
  } else {
    for (Index at = 0; at < count; ++at)
      total = Combiner::template combine<double>(total, data[at * stride]);
    return total;
  }
}

}  // namespace dsl::detail
