// Times memory-bound work in `float`, `bfloat16` and `half`, in alternation.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <string_view>
#include <vector>

#include "graphs.hpp"

namespace {

constexpr int repeats = 21;
/// Twice the rounding of a `bfloat16`.
constexpr float most_relative_difference = 0x1p-7F;

struct Variant {
  dsl::Plan plan;
  dsl::Lazy<dsl::Matrix<float>> result;
  std::vector<double> milliseconds = {};

  void time_once() {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    plan.run();
    milliseconds.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }

  double median() {
    std::ranges::sort(milliseconds);
    return milliseconds[milliseconds.size() / 2];
  }
};

template <class T, class Formula>
Variant variant_in(const Formula& formula, const dsl::Sparse<float>& graph, dsl::Index features) {
  const dsl::Sparse<T> S = graph.cast<T>();
  const auto value = formula(S, dsl::Matrix<T>::random(S.rows(), features, 1));
  const auto target = dsl::Matrix<T>::zeros(value.rows(), value.cols());
  return {dsl::compile(assign(target, value)), target.template cast<float>()};
}

/// Returns whether the results agree.
template <class Formula>
bool race(std::string_view name, const dsl::Sparse<float>& S, dsl::Index features,
          const Formula& formula) {
  std::array variants = {variant_in<float>(formula, S, features),
                         variant_in<dsl::bfloat16>(formula, S, features),
                         variant_in<dsl::half>(formula, S, features)};
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (Variant& each : variants) each.time_once();
  }
  auto& [wide, brain, ieee] = variants;
  const bool agree = std::ranges::all_of(variants, [&expected = wide.result](const Variant& each) {
    return (norm(each.result - expected) / norm(expected)).value() < most_relative_difference;
  });
  fmt::print("  {:<28}float {:7.2f} ms   bfloat16 {:.2f}x   half {:.2f}x   results {}\n", name,
             wide.median(), wide.median() / brain.median(), wide.median() / ieee.median(),
             agree ? "agree" : "DIFFER");
  return agree;
}

}  // namespace

int main() try {
  const auto S = graphs::to<dsl::Sparse>(graphs::rmat<float>(17));
  const std::array agreements = {
      race("SpMM, 256 features", S, 256, [](auto& A, const auto& X) { return A * X; }),
      race("attention, 256 features", S, 256,
           [](auto& A, const auto& X) { return softmax((X * X.t() / 16).mask(A)) * X; }),
      race("elementwise", S, 256, [](auto&, const auto& X) { return relu(2 * X + 1); })};
  return std::ranges::all_of(agreements, std::identity()) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
