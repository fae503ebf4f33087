// Work that is done once: planning, compiling and allocating.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <optional>

#include "fixtures/allocations.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "fixtures/tensors.hpp"

namespace sparsefuse_test {
namespace {

struct WorkReuse : testing::Test, NamedOperands {
  /// How many plans and kernels evaluating the expression builds.
  static dsl::Stats cost_of(const dsl::Lazy<dsl::Matrix<float>>& expression) {
    const dsl::Stats before = dsl::stats();
    eval(jit_lowering, expression);
    const dsl::Stats after = dsl::stats();
    return {.kernels_compiled = after.kernels_compiled - before.kernels_compiled,
            .kernel_cache_hits = after.kernel_cache_hits - before.kernel_cache_hits,
            .plans_built = after.plans_built - before.plans_built};
  }

  static void expect_free(const dsl::Stats& cost) {
    EXPECT_EQ(cost.plans_built, 0);
    EXPECT_EQ(cost.kernels_compiled, 0);
    EXPECT_EQ(cost.kernel_cache_hits, 0);
  }
};

TEST_F(WorkReuse, ARepeatedEvaluationBuildsNoPlan) {
  cost_of(attention());
  expect_free(cost_of(attention()));
}

TEST_F(WorkReuse, ANewConstantBuildsNothingAndIsUsed) {
  const auto ones = dsl::Matrix<float>::full(4, 3, 1);
  cost_of(ones * 2 + 2);
  expect_free(cost_of(ones * 3 + 4));
  EXPECT_TRUE(holds(eval(jit_lowering, ones * 3 + 4), oracle::full({1, 4, 3}, 7)));
}

TEST_F(WorkReuse, ANewGraphOfTheSameSizeClassBuildsNothing) {
  cost_of(attention());
  expect_free(cost_of(NamedOperands(1000, 16, 7).attention()));
}

SPARSEFUSE_CHILD_PROGRAM(attend_on_three_graphs) {
  for (const Index n : {50, 700, 3000}) {
    NamedOperands named(n, 4, 1 + n / 200);
    named.W = dsl::Matrix<float>::full(n, 4, 2);
    EXPECT_TRUE(
        holds(eval(jit_lowering, named.attention()), oracle::full({1, n, 4}, 2).within(1e-5)));
  }
}

TEST_F(WorkReuse, AGraphOfAnotherSizeIsPlannedButCompilesNothing) {
  const dsl::Stats stats = final_stats(attend_on_three_graphs.run());
  EXPECT_EQ(stats.plans_built, 3);
  EXPECT_LE(stats.kernels_compiled, 1);
  EXPECT_EQ(stats.kernels_compiled + stats.kernel_cache_hits, 3);
}

TEST_F(WorkReuse, RunningAPlanAllocatesNothing) {
  const auto long_rows = dsl::Sparse<float>::from_dense(dsl::Matrix<float>::full(3, 9000, 1));
  const auto tall = dsl::Matrix<float>::random(9000, 16, 1), top = Z.block(0, 0, 3, 16);
  const auto sums = dsl::Matrix<float>::zeros(1, 16);
  const dsl::Scalar<float> total(0);
  const dsl::Rng rng(1);
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    // This also starts OpenMP's threads, which are the process's and no plan's.
    const auto of_eval = allocations_during([&] { eval(options, attention()); });
    if (!of_eval) GTEST_SKIP() << "allocations cannot be counted here";
    ASSERT_GT(*of_eval, 0);

    for (const dsl::Plan& plan :
         {compile(options, assign(Z, attention())),
          compile(options, assign(top, softmax(long_rows) * tall)),
          compile(options, assign(u, dropout(S.t() * u, 0.5, rng)), assign(total, norm(u))),
          compile(options, assign(sums, col_sum(tall))),
          compile(options, assign(tall, dsl::Sparse<float>::identity(9000) * tall)),
          compile(options, assign(v, (S * S + S).dense().col(0)))}) {
      EXPECT_EQ(allocations_during([&] { plan.run(); }), 0) << "first run of\n" << plan.explain();
      EXPECT_EQ(allocations_during([&] { plan.run(); }), 0) << "second run of\n" << plan.explain();
    }
  }
}

}  // namespace
}  // namespace sparsefuse_test
