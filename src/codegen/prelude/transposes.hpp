// Transposing in registers.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

// Swaps the odd blocks of `Block` lanes in `a` with the even ones in `b`.
template <int Block, class V, int... L>
[[gnu::always_inline]] inline void exchange_blocks(V& a, V& b) {
  constexpr int n = math::lanes_in<V>;
  if constexpr (sizeof...(L) < n) {
    exchange_blocks<Block, V, L..., sizeof...(L)>(a, b);
  } else {
    const V first = __builtin_shufflevector(a, b, ((L & Block) != 0 ? n + L - Block : L)...);
    b = __builtin_shufflevector(a, b, ((L & Block) != 0 ? n + L : L + Block)...);
    a = first;
  }
}

// Transposes as many vectors as one has lanes.
template <int Block = 1, class V>
[[gnu::always_inline]] inline void transpose_vectors(V* rows) {
  constexpr int n = math::lanes_in<V>;
#pragma GCC unroll 16
  for (int i = 0; i < n; ++i) {
    if ((i & Block) == 0) exchange_blocks<Block>(rows[i], rows[i + Block]);
  }
  if constexpr (2 * Block < n) transpose_vectors<2 * Block>(rows);
}

}  // namespace dsl::detail::prelude
