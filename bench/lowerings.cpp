// Times `automatic` against the better of `jit` and `library`, from the size at which it starts to
// compile up to 10M entries.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <functional>
#include <string_view>
#include <vector>

#include "graphs.hpp"

namespace {

using Dense = dsl::Matrix<float>;
using Graph = dsl::Sparse<float>;

template <class E>
dsl::Assignment into_new_target(const E& expression) {
  return assign(dsl::eval(expression), expression);
}

Dense features(const Graph& S, dsl::Index k = 64) {
  static std::uint64_t seed = 0;
  return Dense::random(S.rows(), k, ++seed);
}

/// 16 x 16 matrices, with about as many elements as `S` has entries.
dsl::Batch<double> batch_like(const Graph& S) {
  const auto R = dsl::Batch<double>::random(S.nnz() / 256, 16, 16, 1);
  return R * R.t() + dsl::Matrix<double>::identity(16);
}

struct Case {
  std::string_view name;
  std::function<dsl::Assignment(const Graph&)> write;
};

std::vector<Case> cases() {
  return {
      {"sddmm",
       [](const Graph& S) { return into_new_target((features(S) * features(S).t()).mask(S)); }},
      {"spmm", [](const Graph& S) { return into_new_target(S * features(S)); }},
      {"attention",
       [](const Graph& S) {
         return into_new_target(softmax((features(S) * features(S).t() / 8).mask(S)) * features(S));
       }},
      {"spmv", [](const Graph& S) { return into_new_target(S * features(S, 1)); }},
      {"softmax", [](const Graph& S) { return into_new_target(softmax(S)); }},
      {"axpy", [](const Graph& S) { return into_new_target(S.values() + 2 * S.values().clone()); }},
      {"dense layer",
       [](const Graph& S) {
         return into_new_target(relu(features(S) * Dense::random(64, 16, 1)));
       }},
      {"cholesky", [](const Graph& S) { return into_new_target(cholesky(batch_like(S))); }},
      {"inverse", [](const Graph& S) { return into_new_target(inverse(batch_like(S))); }},
  };
}

/// The median of each plan's runs. They take turns, of at least a millisecond.
std::vector<double> seconds_to_run(const std::vector<dsl::Plan>& plans) {
  using Clock = std::chrono::steady_clock;
  constexpr int turns = 9;
  std::vector<std::vector<double>> times(plans.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t index = 0; index < plans.size(); ++index) {
      int runs = 0;
      const auto start = Clock::now();
      for (; Clock::now() - start < std::chrono::milliseconds(1) || runs == 0; ++runs)
        plans[index].run();
      times[index].push_back(std::chrono::duration<double>(Clock::now() - start).count() / runs);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[turns / 2]);
  }
  return medians;
}

bool compiles(const dsl::Plan& plan) {
  return std::ranges::any_of(plan.explain().steps(), &dsl::Step::generated);
}

void compare_lowerings() {
  std::vector<Graph> inputs;
  for (const int scale : {6, 8, 10, 12, 14, 16, 18})
    inputs.push_back(graphs::to<dsl::Sparse>(graphs::rmat<float>(scale)));
  for (const int side : {16, 50, 160, 500, 1415})
    inputs.push_back(graphs::to<dsl::Sparse>(graphs::stencil<float>(side)));
  std::ranges::sort(inputs, {}, [](const Graph& S) { return S.nnz(); });

  for (const Case& each : cases()) {
    double worst = 0;
    dsl::Index worst_at = 0, first = 0;
    for (const Graph& S : inputs) {
      const dsl::Assignment work = each.write(S);
      const dsl::Plan automatic = dsl::compile(work);
      if (first == 0 && !compiles(automatic)) continue;
      if (first == 0) first = S.nnz();
      const std::vector<double> seconds =
          seconds_to_run({automatic, dsl::compile({.lowering = dsl::Lowering::jit}, work),
                          dsl::compile({.lowering = dsl::Lowering::library}, work)});
      const double ratio = seconds[0] / std::min(seconds[1], seconds[2]);
      if (ratio > worst) worst = ratio, worst_at = S.nnz();
    }
    fmt::print(
        "  {:12} compiles from {:6} entries; at worst {:.2f} x the better, at {:8} (<= 1.1 {})\n",
        each.name, first, worst, worst_at, worst <= 1.1 ? "met" : "MISSED");
  }
}

}  // namespace

int main() try { compare_lowerings(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
