// What the kernels that build patterns need of a GPU.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude/patterns/index_abi.hpp"

namespace dsl::detail::prelude {

void add_atomically(long* total, long x) {
  atomicAdd((unsigned long long*)total, (unsigned long long)x);
}

void raise_atomically(long* most, long x) { atomicMax((long long*)most, (long long)x); }

void set_bits_atomically(unsigned long long* word, unsigned long long bits) {
  atomicOr(word, bits);
}

template <class Body>
inline void for_items(const ItemArguments<Body>& args) {
  const long threads = long(gridDim.x) * threads_per_block;
  for (long item = long(blockIdx.x) * threads_per_block + threadIdx.x; item < args.items;
       item += threads)
    args.body(item);
}

}  // namespace dsl::detail::prelude
