// What `Options` change, and what the thread count must not.
#include <gtest/gtest.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

struct Planning : BackendTest {
  static dsl::Options limited_to(std::size_t bytes) {
    dsl::Options limited = options();
    limited.memory_limit = bytes;
    return limited;
  }
};
INSTANTIATE_TEST_SUITE_P(, Planning, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(Planning, TheLoweringDecidesWhetherKernelsAreGenerated) {
  const auto steps = dsl::explain(options(), tanh(vector({1, 2})) + 1).steps();
  ASSERT_FALSE(steps.empty());
  for (const dsl::Step& step : steps)
    EXPECT_EQ(step.generated, options().lowering == dsl::Lowering::jit) << step.name;
}

TEST_P(Planning, TheMemoryLimitCountsResultsAtEachEvaluation) {
  const auto e = -dsl::Matrix<float>::full(500, 500, 1, device());  // a million bytes
  EXPECT_TRUE(holds(dsl::eval(limited_to(1'100'000), e), oracle::full({1, 500, 500}, -1)));
  EXPECT_ERROR(dsl::MemoryError, dsl::eval(limited_to(900'000), e), "limit");
}

TEST_P(Planning, TheMemoryLimitCountsTemporariesAndStopsEveryWrite) {
  const auto x = vector({1, 2});
  const auto M = random_matrix(300, 300, 1);
  const dsl::Scalar<float> largest(7, device());
  EXPECT_THROW(dsl::compile(limited_to(100'000), assign(x, -x),
                            assign(largest, max(tanh(M * M) * tanh(M * M.t()))))
                   .run(),
               dsl::MemoryError);
  EXPECT_TRUE(holds(x, oracle::vector({1, 2})));
  EXPECT_EQ(largest.value(), 7);
}

TEST_P(Planning, WithoutRewritesTheWrittenProductIsFormed) {
  const auto U = dsl::Matrix<float>::full(2000, 2, 1, device());
  const auto e = (U * U.t()) * U.col(0);  // 16 MB as written
  dsl::Options tight = limited_to(1'000'000);
  EXPECT_TRUE(holds(dsl::eval(tight, e), oracle::full({1, 2000, 1}, 4000)));

  tight.rewrite = false;
  tight.lowering = dsl::Lowering::library;
  EXPECT_TRUE(dsl::explain(tight, e).rewrites().empty());
  EXPECT_THROW(dsl::eval(tight, e), dsl::MemoryError);
}

TEST_P(Planning, AnUnknownTargetIsAnErrorThatNamesIt) {
  dsl::Options elsewhere = options();
  elsewhere.target = "abacus";
  EXPECT_ERROR(dsl::Error, dsl::explain(elsewhere, -vector({1, 2})), "abacus");
}

struct ThreadCount : BackendTest {
  void TearDown() override { dsl::set_num_threads(original_count); }

  template <class E>
  static void expect_the_same_bits(const E& expression) {
    dsl::set_num_threads(1);
    const oracle::Reference alone = contents(eval(expression));
    for (const int count : {2, 5}) {
      dsl::set_num_threads(count);
      EXPECT_TRUE(computes(expression, alone)) << "with " << count << " threads";
    }
  }

  int original_count = dsl::num_threads();
};
INSTANTIATE_TEST_SUITE_P(, ThreadCount, testing::ValuesIn(cpu_backends()),
                         testing::PrintToStringParamName());

TEST_P(ThreadCount, ChangesNoBitOfADenseReduction) {
  const auto X = random_matrix(3000, 100, 1);
  expect_the_same_bits(sum(exp(X)));
  expect_the_same_bits(col_sum(X));
  expect_the_same_bits(softmax(random_matrix(3, 50'000, 2)));
}

TEST_P(ThreadCount, ChangesNoBitOfASparseProduct) {
  std::vector<Index> lengths(150, 300);
  lengths[3] = 5000;
  lengths[77] = 2500;
  const auto S = random_sparse(lengths, 5000, 1);
  const auto Q = random_matrix(150, 17, 2), K = random_matrix(5000, 17, 3);
  expect_the_same_bits(softmax((Q * K.t()).mask(S)) * K);
  expect_the_same_bits(S.t() * Q);
  expect_the_same_bits(S * S.t());
  expect_the_same_bits(norm(S));
}

TEST_P(ThreadCount, MustBePositive) {
  dsl::set_num_threads(3);
  EXPECT_ERROR(dsl::Error, dsl::set_num_threads(-4), "-4");
  EXPECT_EQ(dsl::num_threads(), 3);
}

}  // namespace
}  // namespace sparsefuse_test
