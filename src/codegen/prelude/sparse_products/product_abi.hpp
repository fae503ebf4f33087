// What the runtime hands to the kernels that compute a sparse product's values.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"

namespace dsl::detail::prelude {

inline constexpr int octets_per_warp = 4;
inline constexpr int threads_per_dot = 16;
inline constexpr int window_entries_per_thread = 16;

// `c` is the result, or else the weights of the sum that goes to `total`.
struct ProductArguments {
  BuiltInOperand a, b, c;
  GpuWork work;  // over the rows of `c`
  void* total;
  double* partials;  // one for each block
  long partial_count;
};

// In a turn, a warp takes a piece of a long row, or a whole row for each octet.
inline long product_turns(const GpuWork& work) {
  return work.pieces + (work.items - work.pieces + octets_per_warp - 1) / octets_per_warp;
}

// One of our matrices, and the vendor's arrays for it.
struct VendorProductArguments {
  BuiltInOperand ours;
  const void* offsets;
  const void* columns;
  double* values;
  int* objection;  // set to 1 if the patterns differ
};

}  // namespace dsl::detail::prelude
