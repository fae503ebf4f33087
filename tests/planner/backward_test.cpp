// What a backward pass runs and stores.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fixtures/backend.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

struct BackwardPlan : testing::Test, NamedOperands {
  /// The most that a plan holds at once, in values for each entry of S.
  double values_per_entry(const dsl::Report& report) const {
    return static_cast<double>(report.peak_bytes()) / sizeof(float) / static_cast<double>(S.nnz());
  }
};

TEST_F(BackwardPlan, AttentionIsASweepAndATransposedSweep) {
  const auto Y = attention();
  const auto [dU, dV, dW] = vjp(Y, Z, U, V, W);
  const dsl::Report report = explain(jit_lowering, Y, dU, dV, dW);
  ASSERT_EQ(report.steps().size(), 2) << report;
  EXPECT_EQ(report.steps()[1].name, "spmm+spmm");
  EXPECT_LT(values_per_entry(report), 2.1);
}

TEST(BackwardAtScale, AttentionOnAMillionRowsKeepsThreeValuesForEachEntryAndOneBlock) {
  constexpr dsl::Index n = 1 << 20, k = 16, degree = 4;
  const auto S = ring_graph(n, degree);
  const auto zeros = [] { return dsl::Matrix<float>::zeros(n, k); };
  const auto Q = zeros(), K = zeros(), V = zeros();
  const auto [dQ, dK, dV] = grad(sum(square(softmax((Q * K.t() / 8).mask(S)) * V)), Q, K, V);
  for (const char* target : {"cpu", tests_have_a_gpu ? "sm_90" : "cpu"}) {
    EXPECT_LE(explain({.target = target}, dQ, dK, dV).peak_bytes(), (3 * degree + k) * n * 4)
        << target;
  }
}

TEST_F(BackwardPlan, ASparseFactorGetsAnSddmmAndADenseOneAnSpmm) {
  const auto [dS, dU] = vjp(S * U, Z, S, U);
  const dsl::Report report = explain(jit_lowering, dS, dU);
  EXPECT_THAT(step_names(report), testing::UnorderedElementsAre("sddmm", "spmm"));
  EXPECT_EQ(report.peak_bytes(), 0);
}

TEST_F(BackwardPlan, DenseTimesSparseCopiesOneBlockAtATime) {
  const auto D = dsl::Matrix<float>::zeros(256, S.rows()), G = D.clone();
  const dsl::Report report = explain(jit_lowering, D * S, vjp(D * S, G, D));
  EXPECT_THAT(step_names(report), testing::ElementsAre("spmm", "spmm"));
  EXPECT_EQ(report.peak_bytes(), 64 * S.rows() * sizeof(float));
}

TEST_F(BackwardPlan, NoLossOnALowRankMatrixFormsIt) {
  const auto P = U * V.t();
  const std::vector<dsl::Lazy<dsl::Scalar<float>>> losses = {
      sum(log(P).mask(S)),     sum(square(S - P.mask(S))), dot(S, sigmoid(P.t())),
      sum(P) + sum(P.mask(S)), sum(square(P * W)),         sum(exp(P).col(3)),
      sum(tanh(diagonal(P))),  norm(row_sum(2 * P + S))};
  for (const auto& loss : losses) {
    const auto [dU, dV] = grad(loss, U, V);
    const auto again = grad(dot(dU, dV), U);
    for (const dsl::Options& options : {jit_lowering, library_lowering}) {
      const dsl::Report report = explain(options, loss, dU, dV, again);
      EXPECT_LT(report.peak_bytes(), S.rows() * S.cols()) << report;
    }
  }
}

TEST_F(BackwardPlan, AnImplicitMatrixStaysImplicit) {
  const auto P = U * V.t();
  const dsl::Scalar<float> t(2);
  for (const dsl::Report& report :
       {explain(grad(sum(square((0.85 * S + 0.15) * u)), u)),
        explain(grad(dot(U, (S - u * u.t() / 9) * U), U)),
        explain(grad(sum(square((S + P) * W)), W)), explain(grad(sum(square(P / t * W)), t)),
        explain(grad(sum(square((P * P).mask(S))), U))}) {
    EXPECT_LT(report.peak_bytes(), S.rows() * S.cols()) << report;
  }
}

TEST_F(BackwardPlan, ALargeBlockOfADenseProductStaysWithBlas) {
  const auto loss = sum(square((U * V.t()).block(0, 0, 500, 1000)));
  EXPECT_THAT(step_names(explain(grad(loss, V))),
              testing::Each(testing::Not(testing::AnyOf("sddmm", "spmm"))));
}

TEST_F(BackwardPlan, TheSumOfASparseProductNeedsNoProduct) {
  EXPECT_THAT(step_names(explain(jit_lowering, grad(sum(S * S), S))),
              testing::Each(testing::AnyOf("row_sum", "elementwise")));
}

TEST_F(BackwardPlan, ASolveReusesItsFactor) {
  const auto A = dsl::Matrix<float>::identity(100), B = dsl::Matrix<float>::zeros(100, 3);
  const auto loss = sum(solve(A, B)) + logdet(A);
  const auto [dA, dB] = grad(loss, A, B);
  EXPECT_EQ(std::ranges::count(step_names(explain(loss, dA, dB)), "sgetrf"), 1);
}

/// The total ends the first kernel, so the second needs `scores` again.
template <class Scores>
auto rescaled_by_its_total(const Scores& scores) {
  return scores / sum(square(scores));
}

TEST_F(BackwardPlan, ACheapValueIsComputedAgainAndACostlyOneStored) {
  const auto cheap = rescaled_by_its_total((u + v.t()).mask(S));
  EXPECT_LT(values_per_entry(explain(jit_lowering, cheap)), 0.1);
  EXPECT_TRUE(evaluates_to<dsl::Sparse<float>>(
      jit_lowering, cheap,
      rescaled_by_its_total((contents(u) + contents(v).t()).mask(contents(S)))));
  EXPECT_GE(values_per_entry(explain(jit_lowering, rescaled_by_its_total(tanh(u + v.t()).mask(S)))),
            1);
}

}  // namespace
}  // namespace sparsefuse_test
