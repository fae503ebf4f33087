// Times `automatic` against the better of `jit` and `library`, from the size at which it starts to
// compile up to 10M entries.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graphs.hpp"

namespace {

using Dense = dsl::Matrix<float>;
using Graph = dsl::Sparse<float>;

using Work = std::vector<dsl::Assignment>;

template <class... E>
Work into_new_target(const E&... expressions) {
  return {assign(dsl::eval(expressions), expressions)...};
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

Work attention_backward(const Graph& S) {
  const Dense Q = features(S), K = features(S), V = features(S);
  const auto [dQ, dK, dV] = vjp(softmax((Q * K.t() / 8).mask(S)) * V, features(S), Q, K, V);
  return into_new_target(dQ, dK, dV);
}

/// Into new targets, so that it neither converges nor overflows however often it runs.
Work cg_step(const Graph& S) {
  const Dense x = features(S, 1), r = features(S, 1), p = features(S, 1);
  const dsl::Scalar<float> rr = dot(r, r);
  const auto alpha = rr / dot(p, S * p);
  const auto next_r = r - alpha * (S * p);
  return into_new_target(x + alpha * p, next_r, next_r + dot(next_r, next_r) / rr * p);
}

struct Case {
  std::string_view name;
  std::function<Work(const Graph&)> write;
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
      {"backward", attention_backward},
      {"cg", cg_step},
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

/// An untimed run, which refills the caches, and then a millisecond or more of timed ones.
double seconds_to_run(const dsl::Plan& plan) {
  using Clock = std::chrono::steady_clock;
  plan.run();
  int runs = 0;
  const auto start = Clock::now();
  for (; Clock::now() - start < std::chrono::milliseconds(1) || runs == 0; ++runs) plan.run();
  return std::chrono::duration<double>(Clock::now() - start).count() / runs;
}

/// The median over rounds. Within a round, the two meet about the same load on the machine.
double ratio_of_times(const dsl::Plan& a, const dsl::Plan& b) {
  std::array<double, 31> ratios{};
  for (double& ratio : ratios) {
    ratio = seconds_to_run(a);
    ratio /= seconds_to_run(b);
  }
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

bool compiles(const dsl::Plan& plan) {
  return std::ranges::any_of(plan.explain().steps(), &dsl::Step::generated);
}

bool have_the_same_steps(const dsl::Plan& a, const dsl::Plan& b) {
  return std::ranges::equal(a.explain().steps(), b.explain().steps(),
                            [](const dsl::Step& x, const dsl::Step& y) {
                              return x.name == y.name && x.source == y.source;
                            });
}

/// Its time over that of the best lowering with other steps: the same steps would differ by noise.
double ratio_to_others(const dsl::Plan& automatic, const Work& work) {
  std::optional<double> worst;
  for (const dsl::Lowering lowering : {dsl::Lowering::jit, dsl::Lowering::library}) {
    const dsl::Plan other = dsl::compile({.lowering = lowering}, work);
    if (!have_the_same_steps(automatic, other))
      worst = std::max(worst.value_or(0), ratio_of_times(automatic, other));
  }
  return worst.value_or(1);
}

Graph stencil(int side) { return graphs::to<dsl::Sparse>(graphs::stencil<float>(side)); }

Graph smallest_stencil_that_compiles(const Case& each) {
  constexpr int least_side = 2, most_side = 256;
  int below = least_side - 1, side = most_side;
  while (side - below > 1) {
    const int middle = (below + side) / 2;
    (compiles(dsl::compile(each.write(stencil(middle)))) ? side : below) = middle;
  }
  return stencil(side);
}

void compare_lowerings() {
  std::vector<Graph> inputs;
  for (const int scale : {6, 8, 10, 12, 14, 16, 18})
    inputs.push_back(graphs::to<dsl::Sparse>(graphs::rmat<float>(scale)));
  for (const int side : {16, 50, 160, 500, 1415}) inputs.push_back(stencil(side));

  for (const Case& each : cases()) {
    double worst = 0;
    dsl::Index worst_at = 0;
    const auto measure = [&](const Graph& S) {
      const Work work = each.write(S);
      const dsl::Plan automatic = dsl::compile(work);
      const double ratio = compiles(automatic) ? ratio_to_others(automatic, work) : 0;
      if (ratio > worst) worst = ratio, worst_at = S.nnz();
    };
    const Graph first = smallest_stencil_that_compiles(each);
    measure(first);
    for (const Graph& S : inputs) measure(S);
    fmt::print(
        "  {:12} from {:5} entries: at worst {:.2f} x another lowering, at {:8} (<= 1.1 {})\n",
        each.name, first.nnz(), worst, worst_at, worst <= 1.1 ? "met" : "MISSED");
  }
}

}  // namespace

int main() try { compare_lowerings(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
