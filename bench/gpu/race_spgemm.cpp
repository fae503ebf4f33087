// Races sparse products against cusparseSpGEMM, and fails if results differ. Times are by the
// host's clock, since both sides wait for their counts. The aim on an H100 is 1.5x from fresh
// operands.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "vendor_spgemm.hpp"
#include "workloads/expressions.hpp"
#include "workloads/generators.hpp"

namespace bundle {
namespace {

/// All values are small integers, so that every order of summation gives the same result.
using Graph = graphs::Csr<double>;
using Sparse = dsl::Sparse<double>;

const dsl::Options jit{.lowering = dsl::Lowering::jit};

/// The median time of `run(prepare())`, without that of `prepare` or of a first run to warm up.
template <class Prepare, class Run>
double milliseconds_of(const Prepare& prepare, const Run& run) {
  std::array<double, 4> samples{};
  for (double& sample : samples) {
    const auto input = prepare();
    CHECKED(cudaDeviceSynchronize());
    const auto start = std::chrono::steady_clock::now();
    run(input);
    CHECKED(cudaDeviceSynchronize());
    sample =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(samples.begin() + 1, samples.end());
  return samples[2];
}

template <class Run>
double milliseconds_of(const Run& run) {
  return milliseconds_of([] { return 0; }, [&](int /*nothing*/) { run(); });
}

Sparse fresh_copy(const Graph& graph) {
  return Sparse::from_csr(graph.n, graph.n, graph.offsets, graph.cols, graph.values, dsl::cuda());
}

struct OurTime {
  const char* name;
  double milliseconds;
};

/// Times `rival(algorithm)` under each algorithm. Returns whether one ran, and `agrees` held for
/// the results of all that did.
template <class Rival, class Agrees>
bool race_against(const std::vector<OurTime>& ours, const Rival& rival, const Agrees& agrees) {
  constexpr double never = std::numeric_limits<double>::infinity();
  double best = never;
  bool agree = true;
  for (const NamedAlgorithm& each : spgemm_algorithms) {
    try {
      const bool same = agrees(rival(each.algorithm));
      agree = agree && same;
      const double time = milliseconds_of([&] { rival(each.algorithm); });
      fmt::print("  {:9.3f} ms  cuSPARSE {}; results {}\n", time, each.name,
                 same ? "agree" : "DIFFER");
      best = std::min(best, time);
    } catch (const std::runtime_error& refusal) {
      fmt::print("  {} is left out: {}\n", each.name, refusal.what());
    }
  }
  for (const OurTime& time : ours) {
    fmt::print("  {:9.3f} ms  SparseFuse {}: {:.2f} x cuSPARSE's best\n", time.milliseconds,
               time.name, best / time.milliseconds);
  }
  static_cast<void>(std::fflush(stdout));
  return agree && best < never;
}

bool same_entries(const dsl::Coo<double>& ours, const DeviceCsr<double>& theirs) {
  std::vector<std::int32_t> offsets(theirs.offsets.size());
  for (const dsl::Index row : ours.rows) ++offsets.at(row + 1);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets == theirs.offsets.read() && std::ranges::equal(ours.cols, theirs.cols.read()) &&
         ours.values == theirs.values.read();
}

bool race_square(const char* name, const Graph& graph) {
  fmt::print("\nA * A, {}: {} rows, {} entries\n", name, graph.n, graph.cols.size());
  const auto from_fresh_operands = [&](const dsl::Options& options) {
    return milliseconds_of([&] { return fresh_copy(graph); },
                           [&](const Sparse& A) { eval(options, bench::spgemm(A)); });
  };
  const double fresh = from_fresh_operands(jit),
               by_library = from_fresh_operands({.lowering = dsl::Lowering::library});
  const Sparse A = fresh_copy(graph), C = eval(jit, bench::spgemm(A));
  const dsl::Plan plan = compile(jit, assign(C, bench::spgemm(A)));
  // So that the comparison sees what the timed plan writes.
  CHECKED(cudaMemset(C.values().data(), 0xff, C.nnz() * sizeof(double)));
  const double reused = milliseconds_of([&] { plan.run(); });
  const dsl::Coo<double> ours = C.to_coo();

  const auto theirs = DeviceCsr<double>::of(graph);
  return race_against(
      {{"from fresh operands", fresh},
       {"with the pattern reused", reused},
       {"through cusparseSpGEMM", by_library}},
      [&](cusparseSpGEMMAlg_t algorithm) { return spgemm(theirs, theirs, algorithm); },
      [&](const DeviceCsr<double>& product) { return same_entries(ours, product); });
}

/// cuSPARSE has no mask, so the graph must be one whose full product fits. It is given the
/// transpose ready made.
bool race_triangles(const Graph& graph) {
  const Graph lower = bench::triangle_of(graph, bench::Triangle::lower);
  double ours = 0;
  const double fresh =
      milliseconds_of([&] { return fresh_copy(lower); },
                      [&](const Sparse& L) { ours = eval(jit, bench::triangle_count(L)).value(); });
  fmt::print("\ntriangles, R-MAT: {} among {} edges\n", ours, lower.cols.size());

  const auto L = DeviceCsr<double>::of(lower),
             U = DeviceCsr<double>::of(bench::triangle_of(graph, bench::Triangle::upper));
  const Kernels kernels("kernels/masked_sum.cu");
  const auto count = [&](cusparseSpGEMMAlg_t algorithm) {
    constexpr unsigned rows_in_block = 8;
    const DeviceCsr<double> C = spgemm(L, U, algorithm);
    const DeviceArray total(std::vector{0.0});
    kernels.launch("masked_sum", (lower.n + rows_in_block - 1) / rows_in_block, 32 * rows_in_block,
                   lower.n, L.offsets.data(), L.cols.data(), C.offsets.data(), C.cols.data(),
                   C.values.data(), total.data());
    return total.read().front();
  };
  return race_against({{"from fresh operands", fresh}}, count,
                      [&](double theirs) { return theirs == ours; });
}

bool race_products() {
  fmt::print("{}: sparse products in double\n", card().name);
  const Graph rmat = graphs::rmat<double>(14);
  const std::array agree{race_square("R-MAT", rmat),
                         race_square("stencil", graphs::stencil<double>(1000)),
                         race_triangles(rmat)};
  return std::ranges::count(agree, false) == 0;
}

}  // namespace
}  // namespace bundle

int main() try { return bundle::race_products() ? 0 : 1; } catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
