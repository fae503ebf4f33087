// Attention over the edges of a graph. It is written as on dense matrices, and runs as one
// generated kernel that never forms the n x n scores.
//
//   attention [graph.mtx]
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>

#include "graphs.hpp"

namespace {

using Matrix = dsl::Matrix<float>;

/// A GPU works while the host goes on, so the clock waits for it at both ends.
template <class Work>
double milliseconds(Work work) {
  dsl::synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  dsl::synchronize();
  const auto elapsed = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::milli>(elapsed).count();
}

double median_run_time(const dsl::Plan& plan) {
  std::array<double, 5> times{};
  for (double& time : times) time = milliseconds([&] { plan.run(); });
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// Returns whether the fused kernel agrees with one library call per operation.
bool run_attention(const dsl::Sparse<float>& S) {
  constexpr dsl::Index k = 64;
  const dsl::Device device = S.device();
  const auto Q = Matrix::random(S.rows(), k, 1, device).named("Q");
  const auto K = Matrix::random(S.cols(), k, 2, device).named("K");
  const auto V = Matrix::random(S.cols(), k, 3, device).named("V");

  const auto attention = softmax((Q * K.t() / 8).mask(S)) * V;  // computes nothing yet

  const auto Y = Matrix::zeros(S.rows(), k, device).named("Y");
  dsl::Plan fused;
  const double compile_time = milliseconds(
      [&] { fused = dsl::compile({.lowering = dsl::Lowering::jit}, assign(Y, attention)); });
  fmt::print("{}\n", fused.explain());
  fmt::print("compile  {:8.2f} ms  ({})\n", compile_time,
             dsl::stats().kernels_compiled > 0 ? "cached for the next time" : "from the cache");

  const auto expected = Matrix::zeros(S.rows(), k, device);
  const dsl::Plan library =
      dsl::compile({.lowering = dsl::Lowering::library}, assign(expected, attention));

  const double fused_time = median_run_time(fused);
  const double library_time = median_run_time(library);
  fmt::print("fused    {:8.2f} ms  ({})\n", fused_time,
             device.is_cpu() ? fmt::format("{} threads", dsl::num_threads()) : to_string(device));
  fmt::print("library  {:8.2f} ms  ({:.1f} times as long, one call per operation)\n", library_time,
             library_time / fused_time);

  const float difference = max(abs(Y - expected)).value();
  const bool agree = difference < 1e-4F;
  fmt::print("check    the results {} (largest difference {:.1e})\n", agree ? "agree" : "DIFFER",
             difference);
  return agree;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2) {
    std::cerr << "usage: attention [graph.mtx]\n";
    return 2;
  }
  const auto S = argc == 2 ? dsl::read_sparse<float>(argv[1])
                           : graphs::to<dsl::Sparse>(graphs::rmat<float>(15));
  fmt::print("{}: {} x {}, {} entries\n\n", argc == 2 ? argv[1] : "A generated R-MAT graph",
             S.rows(), S.cols(), S.nnz());
  return run_attention(S.to(dsl::default_device()).named("S")) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
