// The threads that share a row: an octet, a warp or a whole block, behind one interface.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude/gpu_group.cuh"

namespace dsl::detail::prelude {

using Single = Group<1>;
using Octet = Group<8>;
using Warp = Group<32>;

struct Block {
  static constexpr int size = threads_per_block;

  static int lane() { return threadIdx.x; }
  static bool leads() { return lane() == 0; }
  static void sync() { __syncthreads(); }
};

template <class Team>
inline constexpr bool is_block = Team::size == Block::size;

// Within its block.
template <class Team>
inline int first_thread_of() {
  return threadIdx.x / Team::size * Team::size;
}

// Within the grid.
template <class Team>
inline long team_number() {
  return long(blockIdx.x) * (Block::size / Team::size) + threadIdx.x / Team::size;
}
template <class Team>
inline long team_count() {
  return long(gridDim.x) * (Block::size / Team::size);
}

// A barrier that says whether any thread votes yes.
template <class Team>
inline bool meet_and_vote(bool vote) {
  if constexpr (is_block<Team>) {
    return __syncthreads_or(vote) != 0;
  } else {
    Team::sync();
    return __any_sync(Team::mask(), vote) != 0;
  }
}

// Of this thread's `x` and those before it. A block must meet again before its next.
template <class Team, class N>
inline N running_sum(N x) {
  if constexpr (is_block<Team>) {
    __shared__ N of_warps[Block::size / Warp::size];
    x = running_sum<Warp>(x);
    if (Warp::lane() == Warp::size - 1) of_warps[threadIdx.x / Warp::size] = x;
    Block::sync();
    for (unsigned warp = 0; warp < threadIdx.x / Warp::size; ++warp) x += of_warps[warp];
  } else {
#pragma unroll
    for (int distance = 1; distance < Team::size; distance *= 2) {
      const N below = __shfl_up_sync(Team::mask(), x, distance, Team::size);
      if (Team::lane() >= distance) x += below;
    }
  }
  return x;
}

// Likewise, a block must meet again before its next.
template <class Team, class N>
inline N from_last_lane(N x) {
  if constexpr (is_block<Team>) {
    __shared__ N last;
    if (Block::lane() == Block::size - 1) last = x;
    Block::sync();
    return last;
  } else {
    return Team::from_lane(x, Team::size - 1);
  }
}

}  // namespace dsl::detail::prelude
