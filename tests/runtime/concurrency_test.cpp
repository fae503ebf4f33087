// Evaluating from many threads and processes at once. ./dev tsan runs this file.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <dsl/dsl.hpp>
#include <latch>
#include <memory>
#include <thread>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/hard_systems.hpp"
#include "fixtures/process.hpp"
#include "runtime/known_answers.hpp"
#include "support/parallel.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

/// Calls `work(id)` on eight threads that start together.
template <class Work>
void on_eight_threads(const Work& work) {
  constexpr int count = 8;
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int id = 0; id < count; ++id) {
    threads.emplace_back([&, id] {
      start.arrive_and_wait();
      work(id);
    });
  }
}

SPARSEFUSE_CHILD_PROGRAM(race_to_first_use) {
  const auto ring = ring_graph(5000, 4);
  on_eight_threads([&](int id) {
    EXPECT_TRUE(sums_four_neighbours(ring, 8, static_cast<float>(id)));
    EXPECT_TRUE(sums_four_neighbours(ring, id % 2 == 0 ? 3 : 16, static_cast<float>(id)));
    EXPECT_TRUE(squares_ones_with_blas());
  });
}

/// Each is large enough for a team of threads, and the matrices for the pool of blocks.
std::vector<float> sums_of_every_kind_of_step(const NamedOperands& shared) {
  const auto& S = shared.S;
  const auto squares = dsl::Batch<float>::random(200, 12, 12, 1);
  const auto own_graph = ring_graph(S.rows(), 3);
  const auto total = [](const auto& value) { return eval(library_lowering, sum(value)).value(); };
  return {total(eval(jit_lowering, shared.attention())),
          total(eval(library_lowering, shared.attention())),
          total(eval(library_lowering, tanh(S.t() * S) + own_graph.t())),
          total(eval(library_lowering, (S * own_graph).mask(S))),
          total(inverse(eval(library_lowering, squares + 20 * dsl::Matrix<float>::identity(12))))};
}

SPARSEFUSE_CHILD_PROGRAM(race_through_every_kind_of_step) {
  const NamedOperands shared(2500, 16, 5);
  const dsl::Rng rng(1);
  std::vector<std::vector<float>> sums(8);
  on_eight_threads([&](int id) {
    sums[id] = sums_of_every_kind_of_step(shared);
    EXPECT_NE(eval(library_lowering, norm(dropout(shared.u, 0.5, rng))).value(), 0);
    EXPECT_EQ(explain(jit_lowering, shared.attention()).steps().size(), 1U);
  });
  EXPECT_EQ(std::ranges::count(sums, sums_of_every_kind_of_step(shared)), 8);
}

/// The plane is large enough for a team of threads to share its fronts and its solves.
SPARSEFUSE_CHILD_PROGRAM(race_to_factor_and_solve) {
  const auto A = hard::sparse<double>(hard::grid({56, 56}));
  const auto F = dsl::factor(A);
  on_eight_threads([&](int id) {
    const auto B = dsl::Matrix<double>::random(A.rows(), 1, id);
    const dsl::Matrix<double> X = id < 2 ? eval(library_lowering, solve(A, B, dsl::Cholesky{}))
                                         : eval(library_lowering, solve(F, B));
    EXPECT_LT(hard::residual(A.to_coo(), X, B), 30);
  });
}

SPARSEFUSE_CHILD_PROGRAM(sum_neighbours_once) {
  EXPECT_TRUE(sums_four_neighbours(ring_graph(5000, 4), 8, 1));
}

struct ConcurrentUse : testing::Test {
  const dsl::detail::ScratchFolder empty_cache{SPARSEFUSE_TEST_BINARY_DIR};
  const Environment environment = {{"SPARSEFUSE_CACHE_DIR", empty_cache.path()},
                                   {"OMP_NUM_THREADS", "2"},
                                   {"OMP_WAIT_POLICY", "passive"}};
};

TEST_F(ConcurrentUse, EightThreadsCompileEachKernelOnce) {
  EXPECT_EQ(final_stats(race_to_first_use.run(environment)).kernels_compiled, 3);
}

TEST_F(ConcurrentUse, EightThreadsGetTheValuesOfOne) {
  EXPECT_TRUE(succeeded(race_through_every_kind_of_step.run(environment)));
}

TEST_F(ConcurrentUse, EightThreadsShareASparseAnalysisAndAFactor) {
  EXPECT_TRUE(succeeded(race_to_factor_and_solve.run(environment)));
}

TEST_F(ConcurrentUse, TwelveProcessesShareOneEmptyCache) {
  std::vector<std::unique_ptr<Process>> processes(12);
  for (auto& process : processes) process = sum_neighbours_once.start(environment);
  for (const auto& process : processes) {
    const ProcessResult result = process->wait();
    const dsl::Stats stats = final_stats(result);
    EXPECT_EQ(stats.kernels_compiled + stats.kernel_cache_hits, 1);
    EXPECT_EQ(result.errors, "");
  }
  const std::filesystem::directory_iterator files(empty_cache.path());
  EXPECT_EQ(std::distance(begin(files), end(files)), 2) << "one kernel, and the compiler's note";
  EXPECT_EQ(final_stats(sum_neighbours_once.run(environment)).kernels_compiled, 0);
}

SPARSEFUSE_CHILD_PROGRAM(write_one_target_from_two_threads) {
  const auto x = dsl::Vector<float>::full(100, 1), target = dsl::Vector<float>::zeros(100);
  const dsl::Plan first = compile(jit_lowering, assign(target, -x));
  const dsl::Plan second = compile(jit_lowering, assign(target, -x));
  const std::jthread one([&] { first.run(); }), other([&] { second.run(); });
}

SPARSEFUSE_CHILD_PROGRAM(write_one_number_from_two_workers) {
  std::atomic<int> written = 0;
  dsl::Index contested = 0;
  dsl::detail::parallel_for_chunks(dsl::detail::Chunks(2), 2, [&](int, dsl::Index chunk) {
    contested = chunk;
    // So that no worker takes both chunks. Relaxed operations order nothing.
    written.fetch_add(1, std::memory_order_relaxed);
    while (written.load(std::memory_order_relaxed) < 2) std::this_thread::yield();
  });
}

struct PlantedRace : ConcurrentUse {
  void SetUp() override {
    if (!dsl::detail::thread_sanitizer_is_watching()) GTEST_SKIP() << "only ./dev tsan sees a race";
  }

  void expect_reported(const ChildProgram& program, std::string_view place) const {
    const ProcessResult result = program.run(environment);
    EXPECT_FALSE(result.succeeded);
    EXPECT_TRUE(mentions(result.errors, {"ThreadSanitizer: data race", place}));
  }
};

TEST_F(PlantedRace, InAGeneratedKernelIsReported) {
  expect_reported(write_one_target_from_two_threads, " sweep_");
}

TEST_F(PlantedRace, BetweenTheLibrarysOwnThreadsIsReported) {
  expect_reported(write_one_number_from_two_workers, "take_ranges");
}

}  // namespace
}  // namespace sparsefuse_test
