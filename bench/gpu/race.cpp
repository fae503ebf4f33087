// Races generated kernels against cuSPARSE on an R-MAT graph, and times attention with its
// gradients. It fails if results differ; a missed target is only reported.
//
//   race FOLDER    leaves the inputs, results and times there, for race_pytorch.py
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <filesystem>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include "measure.hpp"
#include "training.hpp"
#include "workloads.hpp"
#include "workloads/generators.hpp"

namespace bundle {
namespace {

constexpr int rmat_scale = 20;
constexpr double most_relative_difference = 1e-4;

template <class Tensor>
std::vector<float> elements_of(const Tensor& tensor) {
  return download<float>(tensor.data(), static_cast<std::size_t>(tensor.rows() * tensor.cols()));
}

/// Returns false if cuSPARSE should have a form of it and has none, or if one disagrees.
bool race(const Workload& workload, const Inputs& inputs, const std::filesystem::path& folder) {
  fmt::print("\n{}\n", workload.name);
  const Entry entry = workload.ours(inputs);
  // So that the comparison sees what the timed plan writes.
  CHECKED(cudaMemset(entry.result.data(), 0xff, entry.result.size() * sizeof(float)));
  const double our_time = median_milliseconds([&] { entry.plan.run(); });
  const std::vector<float> ours = elements_of(entry.result);
  print_ours(entry.plan, our_time);
  record(folder / workload.name, ours, our_time);
  if (workload.rivals == nullptr) return true;

  const DeviceArray theirs(std::vector<float>(ours.size()));
  bool agree = true;
  double best_time = std::numeric_limits<double>::infinity();
  for (const Rival& rival : workload.rivals(inputs, theirs.data())) {
    CHECKED(cudaMemset(theirs.data(), 0, theirs.size() * sizeof(float)));
    const double time = median_milliseconds(rival.run);
    const double difference = relative_difference(ours, theirs.read());
    const bool same = difference < most_relative_difference;
    fmt::print("  {:8.3f} ms  cuSPARSE {}; results {} ({:.1e})\n", time, rival.name,
               same ? "agree" : "DIFFER", difference);
    agree = agree && same;
    best_time = std::min(best_time, time);
  }
  if (std::isinf(best_time)) return false;

  const double ratio = best_time / our_time;
  fmt::print("  {:.2f} x cuSPARSE's best on {}{}\n", ratio, card().name,
             against_target(ratio, workload.target));
  static_cast<void>(std::fflush(stdout));
  return agree;
}

bool race_all(const std::filesystem::path& folder) {
  const Inputs inputs(bench::with_random_values(graphs::rmat<float>(rmat_scale)));
  fmt::print("{}: R-MAT with {} rows and {} entries, k = {}, float\n", card().name, inputs.n,
             inputs.S.nnz(), Inputs::k);
  save(folder / "offsets", inputs.offsets.read());
  save(folder / "cols", inputs.cols.read());
  save(folder / "values", inputs.values.read());
  save(folder / "Q", elements_of(inputs.Q));
  save(folder / "K", elements_of(inputs.K));
  save(folder / "V", elements_of(inputs.V));

  bool agree = true;
  for (const Workload& workload : workloads()) agree = race(workload, inputs, folder) && agree;
  return time_attention_backward(inputs, folder) && agree;
}

}  // namespace
}  // namespace bundle

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: race FOLDER\n";
    return 2;
  }
  return bundle::race_all(argv[1]) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
