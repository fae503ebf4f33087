// Reductions along a row, and their hand-over between the pieces of a long one.
#pragma once

#include "codegen/prelude/abi.hpp"
#include "codegen/prelude/combiners.hpp"
#include "codegen/prelude/lanes.hpp"

namespace dsl::detail::prelude {

template <class Op, class V>
inline auto across_lanes(V x) {
  constexpr int n = math::lanes_in<V>;
  if constexpr (n == 16) {
    return across_lanes<Op>(
        Op::combine(__builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7),
                    __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15)));
  } else if constexpr (n == 8) {
    return across_lanes<Op>(Op::combine(__builtin_shufflevector(x, x, 0, 1, 2, 3),
                                        __builtin_shufflevector(x, x, 4, 5, 6, 7)));
  } else if constexpr (n == 4) {
    x = Op::combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
    return Op::combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2))[0];
  } else {
    return Op::combine(x, __builtin_shufflevector(x, x, 1, 0))[0];
  }
}

template <class T, class Op>
struct Reducer {
  void add(OneLane<T> /*lanes*/, T x) { of_elements = Op::combine(of_elements, x); }

  template <class Some>
  void add(Some lanes, Vec<T> x) {
    of_vectors = Op::combine(of_vectors, lanes.live_or(x, T(Op::identity)));
  }

  T result() const { return across_lanes<Op>(of_vectors); }

  T result_of_both() const { return Op::combine(result(), of_elements); }

  // After `for_vectors_then_elements`.
  T result(long count) const {
    return count < shortest_vector_row<T> ? of_elements : result_of_both();
  }

  Vec<T> of_vectors = math::splat<Vec<T>>(Op::identity);
  T of_elements = T(Op::identity);
};

// In a piece of a long row: leaves `Count` results of this phase, or takes the merged ones of an
// earlier phase in their place.
template <long Count, class T>
inline void exchange(const Tile& tile, int phase, long offset, T* values) {
  if (__builtin_expect(tile.phase < phase, 1)) return;
  if (tile.phase == phase) {
    __builtin_memcpy((T*)tile.partials + offset, values, Count * sizeof(T));
  } else {
    __builtin_memcpy(values, (const T*)tile.merged + offset, Count * sizeof(T));
  }
}

template <class T>
inline T exchanged(const Tile& tile, int phase, long offset, T value) {
  exchange<1>(tile, phase, offset, &value);
  return value;
}

}  // namespace dsl::detail::prelude
