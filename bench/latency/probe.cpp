// Measures one latency in a new process, and prints the seconds and the kernels compiled.
//
//   latency compile [graph.mtx] | compile-gat | eval | plan NODES | batches compile | batches run
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "gat.hpp"
#include "graphs.hpp"
#include "workloads/graphsage_epoch.hpp"

namespace {

using Matrix = dsl::Matrix<float>;
using Vector = dsl::Vector<float>;

template <class Work>
double seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double compile_attention(const dsl::Sparse<float>& S) {
  constexpr dsl::Index k = 64;
  const auto Q = Matrix::random(S.rows(), k, 1), K = Matrix::random(S.cols(), k, 2),
             V = Matrix::random(S.cols(), k, 3), Y = Matrix::zeros(S.rows(), k);
  dsl::Plan plan;
  return seconds([&] { plan = dsl::compile(assign(Y, softmax((Q * K.t() / 8).mask(S)) * V)); });
}

double compile_gat_step() {
  const classification::Gat model(bench::cora(), 1);
  const dsl::Scalar<float> loss(0);
  return seconds([&] { model.epoch(loss).run(); });
}

/// The median time that an epoch of GraphSAGE spends in `compile`, or else in running its plans.
double time_in_batches(bool of_compiling) {
  constexpr std::size_t epochs = 31;
  bench::GraphSageEpoch workload;
  std::vector<double> times(epochs);
  for (double& time : times) {
    for (const sampling::MiniBatch& batch : workload.sampler.epoch()) {
      const std::vector<dsl::Assignment> step = workload.model.step(batch);
      dsl::Plan plan;
      const double compiling = seconds([&] { plan = dsl::compile(step); });
      const double running = seconds([&] { plan.run(); });
      time += of_compiling ? compiling : running;
    }
  }
  std::ranges::sort(times);
  return times[epochs / 2];
}

double evaluate_tiny_expression() {
  constexpr int repeats = 100'000;
  const Vector a{1, 2, 3, 4}, b{5, 6, 7, 8};
  Vector result = a + 2 * b;  // only this first one is planned
  const auto evaluate_repeatedly = [&] {
    for (int i = 0; i < repeats; ++i) result = dsl::eval(a + 2 * b);
  };
  return seconds(evaluate_repeatedly) / repeats;
}

/// A deep residual network, planned with fusion and code generation.
double plan_network(int nodes) {
  constexpr int nodes_per_layer = 4;
  const auto S = graphs::to<dsl::Sparse>(graphs::stencil<float>(256));
  const auto bias = Vector::random(S.rows(), 1);
  dsl::Lazy<Vector> x = Vector::random(S.rows(), 2);
  for (int layer = 0; layer < nodes / nodes_per_layer; ++layer) x = x + tanh(S * x + bias);
  return seconds([&] { dsl::explain({.lowering = dsl::Lowering::jit}, x); });
}

double measure(const std::vector<std::string>& arguments) {
  const std::string what = arguments.empty() ? "" : arguments[0];
  if (what == "compile") {
    return compile_attention(arguments.size() > 1
                                 ? dsl::read_sparse<float>(arguments[1])
                                 : graphs::to<dsl::Sparse>(graphs::rmat<float>(14)));
  }
  if (what == "compile-gat") return compile_gat_step();
  if (what == "batches" && arguments.size() == 2) return time_in_batches(arguments[1] == "compile");
  if (what == "eval") return evaluate_tiny_expression();
  if (what == "plan" && arguments.size() == 2) return plan_network(std::stoi(arguments[1]));
  throw std::invalid_argument(
      "expected compile, compile-gat, eval, plan or batches, and its argument");
}

}  // namespace

int main(int argc, char** argv) try {
  const double elapsed = measure({argv + 1, argv + argc});
  fmt::print("{} {}\n", elapsed, dsl::stats().kernels_compiled);
  return 0;
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
