// A worker that only multiplies and adds, in registers, as often as the operation's matrix products
// must. Its time shows the speed of the processor.
#include <cstdint>
#include <string>
#include <vector>

#include "attention_masks.hpp"
#include "worker.hpp"

namespace {

using bench::Forms;
using bench::Parameters;

#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

/// Enough independent sums to hide a multiply-add's latency, and few enough for 16 registers.
constexpr int chains = 12;
constexpr int steps_in_a_task = 1 << 14;

float run_task(float factor) {
  Vector sums[chains];
  for (int chain = 0; chain < chains; ++chain) sums[chain] = Vector{} + static_cast<float>(chain);
  for (int step = 0; step < steps_in_a_task; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  Vector total = {};
  for (const Vector& sum : sums) total += sum;
  float of_lanes = 0;
  for (int lane = 0; lane < lanes; ++lane) of_lanes += total[lane];
  return of_lanes;
}

Forms multiplying(double multiply_adds) {
  const auto tasks = static_cast<std::int64_t>(multiply_adds / steps_in_a_task / chains / lanes);
  const bench::Buffer<float> stored(1);  // so that the loop is not optimized away
  const auto run = [=] {
    float total = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : total)
    for (std::int64_t task = 0; task < tasks; ++task)
      total += run_task(1 / static_cast<float>(task + 2));
    *stored.data() = total;
  };
  return {{std::to_string(static_cast<std::int64_t>(2 * multiply_adds / 1e6)) + " Mflop", run,
           [] { return std::vector<double>(); }}};
}

/// Each product has a dot product's worth of work for each entry of the mask.
template <int products>
Forms attention(const Parameters& parameters) {
  const auto entries = static_cast<double>(bench::attention_mask(parameters).cols.size());
  return multiplying(products * entries * parameters.number("heads") * parameters.number("k"));
}

Forms gaussian_sum(const Parameters& parameters) {
  const double n = parameters.number("n");
  return multiplying(n * n * (parameters.number("k") + 1));
}

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv,
                      {{"heads_attention", attention<2>},
                       {"heads_attention_backward", attention<6>},
                       {"gaussian_sum", gaussian_sum}});
}
