// A worker that only reads as many bytes as an operation must. Its time is the floor that memory
// sets, so its ratio to SparseFuse's is the share of the bandwidth that SparseFuse reaches.
#include <cstddef>
#include <string>
#include <vector>

#include "worker.hpp"

namespace {

using bench::Buffer;

constexpr std::size_t floats_per_line = 16;

/// Each thread reads its share at several places at once: one core seldom fills the memory system
/// with a single stream.
template <std::size_t streams, bool prefetch>
float read_all(const Buffer<float>& buffer) {
  constexpr std::size_t prefetch_distance = 32 * floats_per_line;
  const float* const data = buffer.data();
  const std::size_t lines = buffer.size() / streams / floats_per_line;
  float total = 0;
#pragma omp parallel reduction(+ : total)
  {
    float sums[streams][floats_per_line] = {};
#pragma omp for schedule(static)
    for (std::size_t line = 0; line < lines; ++line) {
      for (std::size_t stream = 0; stream < streams; ++stream) {
        const float* const source = data + (stream * lines + line) * floats_per_line;
        if (prefetch) __builtin_prefetch(source + prefetch_distance);
#pragma omp simd simdlen(floats_per_line)
        for (std::size_t lane = 0; lane < floats_per_line; ++lane) {
          sums[stream][lane] += source[lane];
        }
      }
    }
    for (const auto& lanes : sums) {
      for (const float sum : lanes) total += sum;
    }
  }
  return total;
}

template <std::size_t streams, bool prefetch>
bench::Form reading(const Buffer<float>& buffer) {
  const Buffer<float> total(1);  // stored, so that the loop is not optimized away
  return {std::to_string(buffer.size() * sizeof(float) / 1'000'000) + " MB, " +
              std::to_string(streams) + " streams a thread" + (prefetch ? ", prefetched" : ""),
          [=] { *total.data() = read_all<streams, prefetch>(buffer); },
          [] { return std::vector<double>(); }};
}

bench::Forms dense_chain(const bench::Parameters& parameters) {
  const std::size_t rows = parameters.number("rows"), cols = parameters.number("cols");
  const auto operands = bench::random<float>(3 * rows, cols, 1);
  return {reading<1, false>(operands), reading<1, true>(operands),  reading<3, false>(operands),
          reading<3, true>(operands),  reading<8, false>(operands), reading<8, true>(operands)};
}

}  // namespace

int main(int argc, char** argv) { return bench::serve(argc, argv, {{"dense_chain", dense_chain}}); }
