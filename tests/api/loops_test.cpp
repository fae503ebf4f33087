// `run` and `run_while`, and the plans of small loops.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Loops, backends());

TEST_P(Loops, RunAssignsFromTheValuesBeforeIt) {
  const auto a = vector({1, 2}), b = vector({3, 4});
  dsl::run(options(), assign(a, b), assign(b, 10 * a));
  dsl::run(assign(a, a + 1));
  dsl::run(std::vector{assign(b, b + a)});
  dsl::run(options(), std::vector<dsl::Assignment>());
  EXPECT_TRUE(holds(a, oracle::vector({4, 5})));
  EXPECT_TRUE(holds(b, oracle::vector({14, 25})));
}

TEST_P(Loops, RunWhileTestsBeforeEachRun) {
  const dsl::Scalar<float> x(1, device()), go(1, device());
  const dsl::Plan doubling = dsl::compile(options(), assign(x, 2 * x), assign(go, 2 * x < 100));
  EXPECT_EQ(doubling.run_while(go, 0), 0);
  EXPECT_EQ(doubling.run_while(go, 3), 3);
  EXPECT_EQ(x.value(), 8);
  EXPECT_EQ(doubling.run_while(go, 1000), 4);
  EXPECT_EQ(x.value(), 128);
  EXPECT_EQ(doubling.run_while(go, 1000), 0);
  EXPECT_THROW(doubling.run_while(go, -1), dsl::Error);
}

TEST(SmallLoops, AStepOfPreconditionedConjugateGradientsIsFused) {
  for (const Index n : {20, 200, 200'000}) {
    const dsl::Sparse<float> A = ring_graph(n, 3);
    const auto x = dsl::Vector<float>::zeros(n), r = x.clone(), p = x.clone(), d = x.clone();
    const dsl::Scalar<float> rz(1), go(1);
    const auto q = A * p;
    const auto alpha = rz / dot(p, q);
    const auto next_r = r - alpha * q;
    const auto z = next_r / d;
    const auto next_rz = dot(next_r, z);
    const dsl::Report report =
        dsl::compile(assign(x, x + alpha * p), assign(r, next_r), assign(p, z + next_rz / rz * p),
                     assign(rz, next_rz), assign(go, norm(next_r) > 1e-6))
            .explain();
    EXPECT_LE(report.steps().size(), 5) << report;
  }
}

TEST(SmallLoops, WorkThatIsDoneOnceCompilesNothing) {
  const dsl::Vector<float> x{1, 2, 3};
  const dsl::Stats before = dsl::stats();
  dsl::run(assign(x, erf(x) * 3 + atan(x)));
  EXPECT_EQ(dsl::stats().kernels_compiled + dsl::stats().kernel_cache_hits,
            before.kernels_compiled + before.kernel_cache_hits);
}

}  // namespace
}  // namespace sparsefuse_test
