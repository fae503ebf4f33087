// Assignments and plans: every right-hand side sees the values from before the run.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Assign, backends_and_variants());

TEST_P(Assign, NothingIsWrittenUntilThePlanRuns) {
  const auto x = vector({1, 2});
  const dsl::Plan plan = dsl::compile(options(), assign(x, 2 * x));
  EXPECT_FALSE(plan.explain().steps().empty());
  EXPECT_TRUE(holds(x, oracle::vector({1, 2})));
  plan.run();
  plan.run();
  EXPECT_TRUE(holds(x, oracle::vector({4, 8})));
}

TEST_P(Assign, APlanReadsScalarsAtEachRun) {
  const auto x = vector({1, 2});
  const dsl::Scalar<float> factor(2);
  const dsl::Plan plan = dsl::compile(options(), assign(x, factor * x));
  plan.run();
  factor.set(10);
  plan.run();
  EXPECT_TRUE(holds(x, oracle::vector({20, 40})));
}

TEST_P(Assign, APlanKeepsTheStorageItWasBuiltWith) {
  auto x = vector({1, 2});
  const auto y = vector({0, 0});
  const dsl::Plan plan = dsl::compile(options(), assign(y, x + vector({10, 10})));
  x = vector({7, 7});
  plan.run();
  EXPECT_TRUE(holds(y, oracle::vector({11, 12})));
}

TEST_P(Assign, PlansOfOneFormulaKeepTheirOwnTensors) {
  const auto x = vector({1, 2}), y = vector({3, 4});
  const dsl::Plan first = dsl::compile(options(), assign(x, 2 * x));
  const dsl::Plan second = dsl::compile(options(), assign(y, 3 * y));
  first.run();
  second.run();
  EXPECT_TRUE(holds(x, oracle::vector({2, 4})));
  EXPECT_TRUE(holds(y, oracle::vector({9, 12})));
}

TEST_P(Assign, TwoAssignmentsSwap) {
  const auto x = vector({1, 2}), y = vector({3, 4});
  run({assign(x, y), assign(y, x)});
  EXPECT_TRUE(holds(x, oracle::vector({3, 4})));
  EXPECT_TRUE(holds(y, oracle::vector({1, 2})));
}

TEST_P(Assign, OneValueMayGoToTwoTargets) {
  const auto x = vector({1, 2}), y = vector({0, 0});
  const auto value = x + 1;
  run({assign(x, value), assign(y, value)});
  EXPECT_TRUE(holds(x, oracle::vector({2, 3})));
  EXPECT_TRUE(holds(y, oracle::vector({2, 3})));
}

TEST_P(Assign, AProductMayOverwriteItsOperand) {
  const auto x = vector({1, 2});
  const auto M = matrix({{1, 2}, {3, 4}});
  run({assign(x, sparse({{_, 1}, {1, 1}}) * x), assign(M, M * M)});
  EXPECT_TRUE(holds(x, oracle::vector({2, 3})));
  EXPECT_TRUE(holds(M, oracle::matrix({{7, 10}, {15, 22}})));
}

TEST_P(Assign, ABroadcastPartOfTheTargetIsReadFirst) {
  const auto M = matrix({{1, 2}, {3, 5}, {7, 11}});
  run({assign(M, M - M.block(0, 0, 1, 2) - M.col(0))});
  EXPECT_TRUE(holds(M, oracle::matrix({{-1, -1}, {-1, 0}, {-1, 2}})));
}

TEST_P(Assign, OverlapIsJudgedByAddress) {
  // The first shift overlaps nothing, so that a schedule cached from it would be wrong after.
  constexpr Index n = 50'000;
  for (const Index shift : {n, Index{1}, Index{-1}, Index{0}}) {
    const auto storage = dsl::Vector<float>::random(2 * n + 1, 1, device());
    const oracle::Reference before = contents(storage).block(1, 0, n, 1);
    const auto source = dsl::Vector<float>::view(storage.data() + 1, n, 1, device());
    const auto target = dsl::Vector<float>::view(storage.data() + 1 + shift, n, 1, device());
    run({assign(target, -source)});
    EXPECT_TRUE(holds(target, -before)) << "shifted by " << shift;
  }
}

TEST_P(Assign, AVectorReversesInPlace) {
  const auto x = vector({1, 2, 3, 4, 5});
  run({assign(x, dsl::Vector<float>::view(x.data() + 4, 5, -1, device()))});
  EXPECT_TRUE(holds(x, oracle::vector({5, 4, 3, 2, 1})));
}

TEST_P(Assign, InterleavedTargetsDoNotOverlap) {
  const auto M = matrix({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  run({assign(M.col(0), M.col(2)), assign(M.col(2), -M.col(0))});
  EXPECT_TRUE(holds(M, oracle::matrix({{3, 2, -1}, {6, 5, -4}, {9, 8, -7}})));
}

TEST_P(Assign, BlocksSideBySideDoNotOverlap) {
  const auto M = matrix({{1, 2, 3, 4}, {5, 6, 7, 8}});
  const auto left = M.block(0, 0, 2, 2), right = M.block(0, 2, 2, 2);
  run({assign(left, right), assign(right, left)});
  EXPECT_TRUE(holds(M, oracle::matrix({{3, 4, 1, 2}, {7, 8, 5, 6}})));
}

TEST_P(Assign, TargetsThatOverlapAreAnError) {
  const auto M = matrix({{1, 2}, {3, 4}});
  const auto v = vector({9, 9});
  const auto top_row = dsl::Vector<float>::view(M.data(), 2, 1, device());
  EXPECT_ERROR(dsl::Error, run({assign(M, -M), assign(M, M.t())}), "overlap");
  EXPECT_ERROR(dsl::Error, run({assign(M.col(1), v), assign(top_row, v)}), "overlap");
  EXPECT_TRUE(holds(M, oracle::matrix({{1, 2}, {3, 4}})));
}

TEST_P(Assign, ATargetThatOverlapsItselfIsAnError) {
  const auto x = vector({1, 2});
  const auto repeated = dsl::Vector<float>::view(x.data(), 2, 0, device());
  EXPECT_THROW(run({assign(repeated, vector({3, 4}))}), dsl::Error);
  EXPECT_TRUE(holds(x, oracle::vector({1, 2})));
}

TEST_P(Assign, TheShapesMustAgree) {
  EXPECT_ERROR(dsl::ShapeError, assign(random_matrix(2, 3, 1), random_matrix(3, 2, 1)), "2x3",
               "3x2");
}

TEST_P(Assign, ASparseTargetNeedsAnEqualPatternNotTheSameOne) {
  const auto target = sparse({{9, 9, _}});
  run({assign(target, sparse({{1, _, _}}) + sparse({{_, 2, _}}))});
  EXPECT_TRUE(holds(target, oracle::sparse({{1, 2, _}})));
}

TEST_P(Assign, ASparseMatrixTransposesInPlace) {
  const auto S = sparse({{1, 2}, {3, _}});
  run({assign(S, S.t())});
  EXPECT_TRUE(holds(S, oracle::sparse({{1, 3}, {2, _}})));
}

TEST_P(Assign, AnotherPatternIsAnIndexErrorAndNothingIsWritten) {
  const auto x = vector({1, 2});
  const auto target = sparse({{9, 9, _}});
  for (const auto& value : {sparse({{1, _, 2}}), sparse({{1, _, _}}), sparse({{1, 2, 3}})})
    EXPECT_THROW(run({assign(x, -x), assign(target, 2 * value)}), dsl::IndexError);
  EXPECT_TRUE(holds(x, oracle::vector({1, 2})));
  EXPECT_TRUE(holds(target, oracle::sparse({{9, 9, _}})));
}

TEST_P(Assign, ConjugateGradientsConverge) {
  const auto A = sparse<double>({{4, 1, _}, {1, 3, 1}, {_, 1, 2}});
  const auto x = vector<double>({0, 0, 0}), r = vector<double>({6, 10, 8}), p = r.clone();
  const dsl::Scalar<double> rr = eval(dot(r, r));

  const auto q = A * p;
  const auto alpha = rr / dot(p, q);
  const auto r1 = r - alpha * q;
  const auto rr1 = dot(r1, r1);
  const dsl::Plan step = dsl::compile(options(), assign(x, x + alpha * p), assign(r, r1),
                                      assign(p, r1 + rr1 / rr * p), assign(rr, rr1));
  for (Index iteration = 0; iteration < A.rows(); ++iteration) step.run();
  EXPECT_LT(rr.value(), 1e-20);
  EXPECT_TRUE(holds(x, oracle::vector({1, 2, 3}).within(1e-12)));
}

TEST_P(Assign, APlanOfNoAssignmentsDoesNothing) {
  const dsl::Plan plan = dsl::compile(options(), std::vector<dsl::Assignment>{});
  plan.run();
  EXPECT_TRUE(plan.explain().steps().empty());
}

}  // namespace
}  // namespace sparsefuse_test
