// A worker that only reads: on a graph, the rows that the operation must; otherwise, as many bytes
// as the operation must move. Its time shows the speed of memory.
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "worker.hpp"

namespace {

using bench::Buffer;
using bench::Forms;
using bench::Parameters;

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

Forms streaming(std::size_t bytes) {
  const auto operands = bench::random<float>(bytes / sizeof(float), 1, 1);
  return {reading<1, false>(operands), reading<1, true>(operands),  reading<3, false>(operands),
          reading<3, true>(operands),  reading<8, false>(operands), reading<8, true>(operands)};
}

/// Touches each cache line of the `gathered` rows that the entries name, and of the `streamed`
/// rows that go with each row of the pattern.
template <int gathered, int streamed, bool prefetch>
float touch_rows(const bench::CsrBuffers<float>& S, const std::vector<Buffer<float>>& matrices,
                 std::size_t k) {
  constexpr std::int32_t lead = 32;
  const std::int32_t *const offsets = S.offsets.data(), *const cols = S.cols.data(),
                            entries = offsets[S.n];
  std::array<const float*, gathered + streamed> starts{};
  std::ranges::transform(matrices, starts.begin(), &Buffer<float>::data);
  std::uint32_t bits = 0;
#pragma omp parallel for schedule(dynamic, 1024) reduction(^ : bits) firstprivate(starts)
  for (std::int32_t i = 0; i < S.n; ++i) {
    const auto touch = [&](const float* matrix, std::size_t row, std::size_t later) {
      for (std::size_t c = 0; c < k; c += floats_per_line) {
        if (prefetch) __builtin_prefetch(matrix + later * k + c, 0, 2);
        bits ^= std::bit_cast<std::uint32_t>(matrix[row * k + c]);
      }
    };
    for (int m = 0; m < streamed; ++m) touch(starts[gathered + m], i, std::min(i + lead, S.n - 1));
    for (std::int32_t e = offsets[i]; e < offsets[i + 1]; ++e) {
      for (int m = 0; m < gathered; ++m)
        touch(starts[m], cols[e], cols[std::min(e + lead, entries - 1)]);
    }
  }
  return std::bit_cast<float>(bits);
}

template <int gathered, int streamed>
Forms gathering(const Parameters& parameters) {
  const bench::CsrBuffers S(bench::graph(parameters));
  const std::size_t k = parameters.number("k");
  std::vector<Buffer<float>> matrices;
  while (matrices.size() < gathered + streamed) matrices.push_back(bench::random<float>(S.n, k, 1));
  const Buffer<float> total(1);
  const auto nothing = [] { return std::vector<double>(); };
  return {{"gathers alone",
           [=] { *total.data() = touch_rows<gathered, streamed, false>(S, matrices, k); }, nothing},
          {"gathers alone, prefetched",
           [=] { *total.data() = touch_rows<gathered, streamed, true>(S, matrices, k); }, nothing}};
}

Forms dense_chain(const Parameters& parameters) {
  return streaming(3 * sizeof(float) * parameters.number("rows") * parameters.number("cols"));
}

Forms symmetrize(const Parameters& parameters) {
  return streaming(2 * sizeof(float) * parameters.number("n") * parameters.number("n"));
}

/// At Cora's sizes: the features and, twice, the links, each way; and the weights and Adam's two
/// moments, each read and written.
Forms gcn_epoch(const Parameters& /*parameters*/) {
  constexpr std::size_t features = 49'216, links = 13'264, weights = (1433 + 7) * std::size_t{16};
  constexpr std::size_t entry_bytes = sizeof(float) + sizeof(std::int32_t);
  return streaming(2 * entry_bytes * (features + 2 * links) + 6 * sizeof(float) * weights);
}

/// The values, with no index; and x, r and p, each read and written.
Forms cg_step(const Parameters& parameters) {
  const auto A = graphs::stencil<double>(parameters.number("size"));
  return streaming(sizeof(double) * (A.values.size() + std::size_t{6} * A.n));
}

std::size_t entries_of_square(const graphs::Csr<double>& A) {
  std::vector<std::int32_t> last_seen_in(A.n, -1);
  std::size_t entries = 0;
  for (std::int32_t i = 0; i < A.n; ++i) {
    for (std::int32_t e = A.offsets[i]; e < A.offsets[i + 1]; ++e) {
      for (std::int32_t f = A.offsets[A.cols[e]]; f < A.offsets[A.cols[e] + 1]; ++f)
        entries += std::exchange(last_seen_in[A.cols[f]], i) == i ? 0 : 1;
    }
  }
  return entries;
}

template <std::size_t entry_bytes>
Forms sparse_square(const Parameters& parameters) {
  const auto A = bench::graph<double>(parameters);
  return streaming(entry_bytes * (A.values.size() + entries_of_square(A)));
}

Forms triangles(const Parameters& parameters) {
  return streaming((sizeof(double) + sizeof(std::int32_t)) *
                   bench::lower_triangle(parameters).values.size());
}

Forms batch_to_batch(const Parameters& parameters) {
  const std::size_t n = parameters.number("n");
  return streaming(2 * sizeof(double) * parameters.number("count") * n * n);
}

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv,
                      {{"sddmm", gathering<1, 1>},
                       {"spmm", gathering<1, 0>},
                       {"spmm_relu", gathering<1, 0>},
                       {"attention", gathering<2, 1>},
                       {"attention_backward", gathering<4, 2>},
                       {"gatv2", gathering<4, 2>},
                       {"max_aggregation", gathering<4, 2>},
                       {"gcn_epoch", gcn_epoch},
                       {"cg_step", cg_step},
                       {"spgemm", sparse_square<sizeof(double) + sizeof(std::int32_t)>},
                       {"spgemm_reused", sparse_square<sizeof(double)>},
                       {"triangles", triangles},
                       {"dense_chain", dense_chain},
                       {"symmetrize", symmetrize},
                       {"cholesky", batch_to_batch},
                       {"inverse", batch_to_batch}});
}
