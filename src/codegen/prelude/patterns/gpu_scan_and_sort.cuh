// Prefix sums and a stable radix sort. Their atomics add integers, so results repeat.
#pragma once

#include "codegen/prelude/patterns/gpu_items.cuh"

namespace dsl::detail::prelude {

inline constexpr int warps_per_block = threads_per_block / 32;

struct BlockSums {
  long before, all;  // of the threads before this one, and of the block
};

inline BlockSums scan_block(long x) {
  __shared__ long of_warps[warps_per_block];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int distance = 1; distance < 32; distance *= 2) {
    const long below = __shfl_up_sync(~0U, x, distance);
    if (lane >= distance) x = capped_sum(x, below);
  }
  const long below = __shfl_up_sync(~0U, x, 1);
  __syncthreads();  // an earlier call may still be reading
  if (lane == 31) of_warps[warp] = x;
  __syncthreads();
  BlockSums sums{lane > 0 ? below : 0, 0};
  for (int other = 0; other < warps_per_block; ++other) {
    if (other < warp) sums.before = capped_sum(sums.before, of_warps[other]);
    sums.all = capped_sum(sums.all, of_warps[other]);
  }
  return sums;
}

inline long sum_in_block(GpuIndices values, long first, long last) {
  long sum = 0;
  for (long at = first + threadIdx.x; at < last; at += threads_per_block)
    sum = capped_sum(sum, values[at]);
  return scan_block(sum).all;
}

// Turns a stretch of counts into offsets that start at `carry`, and returns where they end.
inline long scan_stretch(GpuIndices values, long first, long last, long carry) {
  constexpr int each = 4;
  for (; first < last; first += each * threads_per_block) {
    const long own = first + each * threadIdx.x;
    long counts[each], sum = 0;
#pragma unroll
    for (int n = 0; n < each; ++n) {
      counts[n] = own + n < last ? values[own + n] : 0;
      sum = capped_sum(sum, counts[n]);
    }
    const BlockSums sums = scan_block(sum);
    long offset = capped_sum(carry, sums.before);
#pragma unroll
    for (int n = 0; n < each; ++n) {
      if (own + n < last) values.set(own + n, offset);
      offset = capped_sum(offset, counts[n]);
    }
    carry = capped_sum(carry, sums.all);
  }
  return carry;
}

void ScanTiles::operator()(long thread) const {
  const long tile = thread / threads_per_block;
  const long first = tile * tile_length, last = smaller_of(first + tile_length, count);
  if (only_sums) {
    const long sum = sum_in_block(values, first, last);
    if (threadIdx.x == 0) tile_sums[tile] = sum;
    return;
  }
  const long start = tile > 0 ? sum_in_block({tile_sums, 1}, 0, tile) : 0;
  const long end = scan_stretch(values, first, last, start);
  if (last < count || threadIdx.x != 0) return;
  values.set(count, end);
  if (total) *total = end;
}

void MeasureLines::operator()(long thread) const {
  long most = 0, cut = 0, cuts = 0;
  for (long line = thread; line < lines; line += threads) {
    const long length = lengths[line];
    most = larger_of(most, length);
    if (length > piece_length) ++cut, cuts += (length - 1) / piece_length + 1;
  }
  for (int distance = 16; distance > 0; distance /= 2)
    most = larger_of(most, __shfl_xor_sync(~0U, most, distance));
  if (thread % 32 == 0 && most > 0) raise_atomically(longest, most);
  if (cut > 0) add_atomically(long_lines, cut), add_atomically(pieces, cuts);
}

// The part of a pass that one warp does.
struct SortTile {
  int digit_of(long key) const { return int(key >> pass.shift) & (digits - 1); }

  void count_digits() const {
    for (int digit = lane; digit < digits; digit += 32) seen[digit] = 0;
    __syncwarp();
    for (long at = first + lane; at < last; at += 32) atomicAdd(seen + digit_of(pass.keys[at]), 1);
    __syncwarp();
    for (int digit = lane; digit < digits; digit += 32)
      pass.places.set(digit * pass.tiles + tile, seen[digit]);
  }

  unsigned lanes_with(int digit, bool live) const {
    unsigned lanes = __ballot_sync(~0U, live);
    for (int bit = 0; bit < pass.bits; ++bit) {
      const bool is_set = (digit >> bit & 1) != 0;
      const unsigned have_it = __ballot_sync(~0U, is_set);
      lanes &= is_set ? have_it : ~have_it;
    }
    return lanes;
  }

  void place_keys(long* next) const {
    for (int digit = lane; digit < digits; digit += 32)
      next[digit] = pass.places[digit * pass.tiles + tile];
    for (long at = first + lane; at - lane < last; at += 32) {
      const bool live = at < last;
      const long key = live ? pass.keys[at] : 0;
      const long source = live && pass.order.data ? pass.order[at] : at;
      const int digit = digit_of(key);
      const unsigned peers = lanes_with(digit, live);
      const int rank = __popc(peers & ((1U << lane) - 1));
      __syncwarp();
      const long place = next[digit] + rank;
      __syncwarp();
      if (!live) continue;
      if (rank == 0) next[digit] = place + __popc(peers);
      pass.sorted_keys.set(place, key);
      pass.sorted_order.set(place, source);
    }
  }

  const SortPass& pass;
  long tile;
  int* seen;
  int lane = threadIdx.x % 32, digits = 1 << pass.bits;
  long first = tile * pass.tile_length, last = smaller_of(first + pass.tile_length, pass.count);
};

void SortPass::operator()(long thread) const {
  __shared__ int seen[warps_per_block][1 << most_digit_bits];
  __shared__ long next[warps_per_block][1 << most_digit_bits];
  if (thread / 32 >= tiles) return;
  const SortTile own{*this, thread / 32, seen[threadIdx.x / 32]};
  only_counts ? own.count_digits() : own.place_keys(next[threadIdx.x / 32]);
}

}  // namespace dsl::detail::prelude
