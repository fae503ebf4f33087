// Races batched QR, eigenvalues and singular values against cuSOLVER and cuBLAS. It fails if
// results differ.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <limits>
#include <string_view>
#include <vector>

#include "measure.hpp"
#include "vendor_decompositions.hpp"
#include "workloads/decompositions.hpp"

namespace bundle {
namespace {

using bench::Decomposition;

/// As `DecomposingRoute::values`.
template <class T>
std::vector<double> our_values(Decomposition decomposition,
                               const std::vector<dsl::Batch<T>>& results) {
  const dsl::Batch<T>& result = results[decomposition == Decomposition::eigh ? 0 : 1];
  const dsl::Batch<T> on_gpu =
      decomposition == Decomposition::qr ? dsl::eval(diagonal(result)) : result;
  const dsl::Batch<T> values = on_gpu.clone().to(dsl::cpu());
  return std::vector<double>(values.data(), values.data() + values.batch_size() * values.rows());
}

/// Returns whether every rival agreed.
template <class T>
bool race(std::string_view name, Decomposition decomposition, int n, int count) {
  fmt::print("\n{}-{}: {} matrices of {} bits\n", name, n, count, 8 * sizeof(T));
  const auto random = dsl::Batch<T>::random(count, n, n, 1);
  const dsl::Batch<T> by_columns = random.t();
  const DeviceArray<T> input(
      std::vector<T>(by_columns.data(), by_columns.data() + dsl::Index{count} * n * n));

  // With an `Info`, so that like its rivals it does not wait to learn whether it failed.
  const bench::DecomposingPlan<T> work(
      bench::decompose(decomposition, random.to(dsl::cuda()), dsl::Info()));
  const double our_time = median_milliseconds([&] { work.plan.run(); });
  print_ours(work.plan, our_time);
  const std::vector<double> ours = our_values(decomposition, work.results);

  bool agree = true;
  double best_time = std::numeric_limits<double>::infinity();
  for (const DecomposingRoute& route : decomposing_routes(decomposition, input, n)) {
    const double time = median_milliseconds(route.run);
    const double difference = relative_difference(ours, route.values());
    const bool same = difference < (sizeof(T) == sizeof(float) ? 1e-4 : 1e-10);
    fmt::print("  {:8.3f} ms  {}; results {} ({:.1e})\n", time, route.name,
               same ? "agree" : "DIFFER", difference);
    agree = agree && same;
    best_time = std::min(best_time, time);
  }
  fmt::print("  {:.2f} x the best of these\n", best_time / our_time);
  static_cast<void>(std::fflush(stdout));
  return agree;
}

bool race_decompositions() {
  fmt::print("{}: each library has its own layout, and writes to separate results\n", card().name);
  const std::vector<bool> agreed = {race<float>("eigh", Decomposition::eigh, 3, 200'000),
                                    race<float>("svd", Decomposition::svd, 3, 100'000),
                                    race<double>("qr", Decomposition::qr, 8, 50'000),
                                    race<double>("eigh", Decomposition::eigh, 16, 10'000),
                                    race<double>("svd", Decomposition::svd, 16, 10'000)};
  return std::ranges::count(agreed, false) == 0;
}

}  // namespace
}  // namespace bundle

int main() try {
  return bundle::race_decompositions() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
