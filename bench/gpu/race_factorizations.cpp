// Races batched Cholesky and inverse against cuSOLVER and cuBLAS. It fails if results differ; a
// missed target is only reported.
//
//   race_factorizations FOLDER    leaves the inputs, results and times there, for race_pytorch.py
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <filesystem>
#include <iostream>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "batches.hpp"
#include "measure.hpp"
#include "vendor_factorizations.hpp"
#include "workloads/factorizations.hpp"

namespace bundle {
namespace {

using bench::Factorization;

struct Size {
  int n;
  int count;
  /// The least that the best rival's time over ours should be on an H100, or 0 for no target.
  double target;
};

constexpr std::array sizes{Size{8, 100'000, 2}, Size{32, 10'000, 2}, Size{512, 16, 0}};
constexpr double most_relative_difference = 1e-11;

dsl::Batch<double> view_of(const DeviceBatch& batch) {
  const dsl::Index n = batch.n;
  return dsl::Batch<double>::view(batch.elements.data(), batch.count, n, n, n * n, n, 1,
                                  dsl::cuda());
}

/// With an `Info`, so that like its rivals it does not wait to learn whether it failed.
dsl::Plan our_plan(Factorization factorization, const DeviceBatch& A, const DeviceBatch& result) {
  dsl::Info info;
  return dsl::compile(assign(view_of(result), bench::factorize(factorization, view_of(A), info)));
}

/// So that a comparison sees only what the timed runs write.
void fill_with_nan(const DeviceBatch& batch) {
  CHECKED(cudaMemset(batch.elements.data(), 0xff, batch.elements.size() * sizeof(double)));
}

/// Returns whether every rival agreed.
bool race(Factorization factorization, const Size& size, const std::filesystem::path& folder) {
  const bool is_cholesky = factorization == Factorization::cholesky;
  const std::string name = fmt::format("{}-{}", is_cholesky ? "cholesky" : "inverse", size.n);
  fmt::print("\n{}: {} matrices\n", name, size.count);
  const std::vector<double> input = bench::input_for(factorization, size.count, size.n);
  const DeviceBatch A{size.count, size.n, DeviceArray(input)};
  const DeviceBatch result{size.count, size.n, DeviceArray<double>::uninitialized(input.size())};

  const dsl::Plan plan = our_plan(factorization, A, result);
  fill_with_nan(result);
  const double our_time = median_milliseconds([&] { plan.run(); });
  const std::vector<double> ours = result.elements.read();
  print_ours(plan, our_time);
  save(folder / (name + ".input"), input);
  record(folder / name, ours, our_time);

  bool agree = true;
  double best_time = std::numeric_limits<double>::infinity();
  for (const VendorRoute& route : (is_cholesky ? cholesky_routes : inverse_routes)(A, result)) {
    fill_with_nan(result);
    const double time = median_milliseconds(route.run);
    std::vector<double> theirs = result.elements.read();
    if (is_cholesky) theirs = batches::lower_triangles(std::move(theirs), size.n);
    const double difference = relative_difference(ours, theirs);
    const bool same = difference < most_relative_difference;
    fmt::print("  {:8.3f} ms  {}; results {} ({:.1e})\n", time, route.name,
               same ? "agree" : "DIFFER", difference);
    agree = agree && same;
    best_time = std::min(best_time, time);
  }

  const double ratio = best_time / our_time;
  fmt::print("  {:.2f} x the best of these{}\n", ratio,
             size.target > 0 ? against_target(ratio, size.target) : "");
  static_cast<void>(std::fflush(stdout));
  return agree;
}

bool race_all(const std::filesystem::path& folder) {
  fmt::print("{}: row-major batches in double, into a separate result\n", card().name);
  bool agree = true;
  for (const Size& size : sizes) {
    for (const Factorization factorization : {Factorization::cholesky, Factorization::inverse})
      agree = race(factorization, size, folder) && agree;
  }
  return agree;
}

}  // namespace
}  // namespace bundle

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: race_factorizations FOLDER\n";
    return 2;
  }
  return bundle::race_all(argv[1]) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
