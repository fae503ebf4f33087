// Compiled sparse products: run again on new values, and on any number of threads.
#include <gtest/gtest.h>

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/allocations.hpp"
#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct SparseProductPlan : BackendTest {
  /// Compiles `formula(A, B, M)` once, and runs it on one set of values after another.
  template <class Formula>
  static void expect_to_follow_new_values(const Formula& formula) {
    const auto A = random_sparse({3, 0, 6, 1, 4, 2}, 6, 1);
    const auto B = random_sparse({2, 5, 0, 1, 3, 2}, 6, 2);
    const auto M = random_sparse({4, 2, 6, 0, 1, 3}, 6, 3);
    const auto target = eval(formula(A, B, M));
    const dsl::Plan plan = dsl::compile(options(), assign(target, formula(A, B, M)));
    for (const std::uint64_t seed : {10, 20}) {
      A.values().copy_from(dsl::Vector<float>::random(A.nnz(), seed, device()));
      B.values().copy_from(dsl::Vector<float>::random(B.nnz(), seed + 1, device()));
      plan.run();
      EXPECT_TRUE(holds(target, formula(contents(A), contents(B), contents(M))));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, SparseProductPlan, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(SparseProductPlan, FollowsNewValues) {
  expect_to_follow_new_values([](const auto& a, const auto& b, const auto&) { return a * b; });
  expect_to_follow_new_values([](const auto& a, const auto& b, const auto&) { return a * b.t(); });
}

TEST_P(SparseProductPlan, FollowsNewValuesUnderAMask) {
  expect_to_follow_new_values(
      [](const auto& a, const auto& b, const auto& m) { return (a * b).mask(!m); });
  expect_to_follow_new_values(
      [](const auto& a, const auto& b, const auto& m) { return sum((a * b.t()).mask(m)); });
}

TEST_P(SparseProductPlan, FollowsNewValuesThroughAChain) {
  expect_to_follow_new_values(
      [](const auto& a, const auto& p, const auto&) { return p.t() * a * p; });
}

TEST_P(SparseProductPlan, MayOverwriteItsLeftFactor) {
  // A full diagonal in A puts a term at every entry of C.
  const auto C = sparse({{1, 2, _}, {_, 3, 4}, {5, _, 6}});
  const auto A = sparse({{1, 1, _}, {1, 2, 1}, {1, _, 1}});
  const dsl::Plan plan = dsl::compile(options(), assign(C, (C * A).mask(C)));
  plan.run();
  EXPECT_TRUE(holds(C, oracle::sparse({{3, 5, _}, {_, 6, 7}, {11, _, 6}})));
  plan.run();
  EXPECT_TRUE(holds(C, oracle::sparse({{8, 13, _}, {_, 12, 13}, {17, _, 6}})));
}

TEST_P(SparseProductPlan, MayOverwriteBothFactors) {
  const auto L = sparse({{2, _, _}, {1, 3, _}, {4, 5, 1}});
  run({assign(L, L * L)});
  EXPECT_TRUE(holds(L, oracle::sparse({{4, _, _}, {5, 9, _}, {17, 20, 1}})));
}

TEST_P(SparseProductPlan, RefusesATargetOfAnotherPattern) {
  const auto A = sparse({{_, 2}, {3, _}}), target = A.clone();
  EXPECT_THROW(run({assign(target, A * A)}), dsl::IndexError);
  EXPECT_TRUE(holds(target, contents(A)));
}

struct SparseProductThreads : BackendTest {
  void TearDown() override { dsl::set_num_threads(original_count); }

  /// Enough work to share among threads, most of it in the first rows and columns. Each call makes
  /// a new pattern, so nothing derived from an earlier one can be reused.
  static dsl::Sparse<float> skewed_graph() {
    constexpr Index n = 1500, entries = 15'000;
    Dice dice(1);
    dsl::Coo<float> coo;
    for (Index entry = 0; entry < entries; ++entry) {
      coo.rows.push_back(dice.below(1 + dice.below(1 + dice.below(n))));
      coo.cols.push_back(dice.below(1 + dice.below(n)));
      coo.values.push_back(static_cast<float>(dice.real()));
    }
    return dsl::Sparse<float>::from_coo(n, n, coo.rows, coo.cols, coo.values);
  }

  static bool identical(const dsl::Sparse<float>& a, const dsl::Sparse<float>& b) {
    const dsl::Coo<float> left = a.to_coo(), right = b.to_coo();
    return left.rows == right.rows && left.cols == right.cols && left.values == right.values;
  }
  static bool identical(const dsl::Scalar<float>& a, const dsl::Scalar<float>& b) {
    return a.value() == b.value();
  }

  static void erase(const dsl::Sparse<float>& target) { target.values() *= 0; }
  static void erase(const dsl::Scalar<float>& target) { target.set(0); }

  template <class Formula>
  static void expect_the_same_bits(const Formula& formula) {
    dsl::set_num_threads(1);
    const auto S = skewed_graph();
    const auto alone = eval(formula(S)), target = alone.clone();
    dsl::set_num_threads(2);
    const dsl::Plan plan = dsl::compile(options(), assign(target, formula(S)));
    for (const int count : {2, 5, 1}) {
      dsl::set_num_threads(count);
      EXPECT_TRUE(identical(eval(formula(skewed_graph())), alone)) << count << " threads";
      erase(target);
      plan.run();
      EXPECT_TRUE(identical(target, alone)) << count << " threads, compiled for 2";
    }
  }

  template <class E>
  static void expect_no_allocations(const E& expression) {
    const dsl::Plan plan = dsl::compile(options(), assign(eval(expression), expression));
    const auto allocations = allocations_during([&] { plan.run(); });
    if (!allocations) GTEST_SKIP() << "this build cannot count allocations";
    EXPECT_EQ(*allocations, 0) << plan.explain();
  }

  int original_count = dsl::num_threads();
};
INSTANTIATE_TEST_SUITE_P(, SparseProductThreads, testing::ValuesIn(cpu_backends()),
                         testing::PrintToStringParamName());

TEST_P(SparseProductThreads, GiveTheSameBitsForAWholeProduct) {
  expect_the_same_bits([](const auto& s) { return s * s; });
}

TEST_P(SparseProductThreads, GiveTheSameBitsUnderAMask) {
  expect_the_same_bits([](const auto& s) { return (s * s).mask(s); });
  expect_the_same_bits([](const auto& s) { return (s * s.t()).mask(s); });
  expect_the_same_bits([](const auto& s) { return (s * s).mask(!s); });
}

TEST_P(SparseProductThreads, GiveTheSameBitsForASum) {
  expect_the_same_bits([](const auto& s) { return sum((s * s.t()).mask(s)); });
  expect_the_same_bits([](const auto& s) { return sum(s * s); });
}

TEST_P(SparseProductThreads, AllocateNothingInARun) {
  const auto S = skewed_graph();
  expect_no_allocations(S * S);
  expect_no_allocations(S * S.t());
  expect_no_allocations((S * S).mask(S));
  expect_no_allocations((S * S).mask(!S));
  expect_no_allocations(sum((S * S.t()).mask(S)));
}

}  // namespace
}  // namespace sparsefuse_test
