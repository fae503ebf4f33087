// How many kernels an expression becomes, and what they keep between them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <dsl/dsl.hpp>

#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

struct KernelFusion : testing::Test, NamedOperands {
  static testing::AssertionResult is_one_kernel(const dsl::Report& report, std::size_t most_bytes) {
    return testing::AssertionResult(report.steps().size() == 1 && report.steps()[0].generated &&
                                    report.peak_bytes() <= most_bytes)
           << '\n'
           << report;
  }

  /// One generated step, and no memory but its inputs and results.
  template <class... Expressions>
  static testing::AssertionResult fuses(const Expressions&... expressions) {
    return is_one_kernel(dsl::explain(jit_lowering, expressions...), 0);
  }

  /// The same, but for the partial sum of each tile of rows.
  template <class Expression>
  static testing::AssertionResult fuses_to_a_total(const Expression& expression) {
    return is_one_kernel(dsl::explain(jit_lowering, expression), partial_sum_bytes);
  }

  static constexpr std::size_t partial_sum_bytes = 128;
};

TEST_F(KernelFusion, Attention) {
  EXPECT_TRUE(fuses(attention()));
  EXPECT_THAT(step_names(explain(jit_lowering, attention())),
              testing::ElementsAre("sddmm+softmax+spmm"));
}

TEST_F(KernelFusion, AttentionOnSplitRowsKeepsFarLessThanAValueForEachEntry) {
  const auto full = dsl::Sparse<float>::from_dense(dsl::Matrix<float>::full(4, 20'000, 1));
  const auto Q = dsl::Matrix<float>::zeros(4, 16), K = dsl::Matrix<float>::zeros(20'000, 16);
  const dsl::Report report = explain(jit_lowering, softmax((Q * K.t() / 8).mask(full)) * K);
  EXPECT_TRUE(is_one_kernel(report, full.nnz() * sizeof(float) / 50));
  EXPECT_GT(report.peak_bytes(), 0U) << "the pieces' partial results are workspace";
}

TEST_F(KernelFusion, MultiHeadAttention) {
  const auto scores = split_cols(U, 4) * split_cols(V, 4).t() / 2;
  EXPECT_TRUE(fuses(concat_cols(softmax(scores.mask(S)) * split_cols(W, 4))));
}

TEST_F(KernelFusion, AttentionWithDropout) {
  const dsl::Rng rng(1);
  EXPECT_TRUE(fuses(dropout(softmax((U * V.t() / 8).mask(S)), 0.1, rng) * W));
}

TEST_F(KernelFusion, AttentionThatAlsoReturnsItsWeights) {
  const auto weights = softmax((U * V.t()).mask(S));
  EXPECT_TRUE(fuses(weights, weights * W));
}

TEST_F(KernelFusion, GraphAttention) {
  EXPECT_TRUE(fuses(elu(softmax(leaky_relu(u + v.t(), 0.2).mask(S)) * W)));
}

TEST_F(KernelFusion, FormulasAroundAMaskedProduct) {
  EXPECT_TRUE(fuses(sigmoid(U * V.t()).mask(S) * V));
  EXPECT_TRUE(fuses((S / (1 + U * V.t())) * V));
  EXPECT_TRUE(fuses(hadamard(S, U * V.t() + W * Z.t())));
}

TEST_F(KernelFusion, GraphConvolutions) {
  EXPECT_TRUE(fuses(relu(S * U + dsl::Vector<float>::zeros(16).t())));
  EXPECT_TRUE(fuses(diag(u) * S * diag(v) * U));
}

TEST_F(KernelFusion, DenseChainsAndTheirReductions) {
  EXPECT_TRUE(fuses(row_sum(hadamard(tanh(U + 2 * V), sigmoid(W)) - square(Z))));
  EXPECT_TRUE(fuses_to_a_total(norm(U - V)));
  EXPECT_TRUE(fuses_to_a_total(norm(S)));
}

TEST_F(KernelFusion, ASoftmaxWrittenOutByHand) {
  const auto scores = (U * V.t()).mask(S);
  const auto weights = exp(scores - row_max(scores)).mask(S);
  EXPECT_TRUE(fuses((weights / row_sum(weights)) * W));
}

TEST_F(KernelFusion, FormulasThatNoRuleWasWrittenFor) {
  const auto scores = U * V.t();
  EXPECT_TRUE(fuses(exp(-square(u - v.t())).mask(S) * W - hadamard(row_sum(S), W)));
  EXPECT_TRUE(fuses(where(scores > 0, scores, W * Z.t()).mask(S) * V));
  EXPECT_TRUE(fuses(row_max(hadamard(S, abs(scores - u)))));
  EXPECT_TRUE(fuses(log_softmax(tanh(S * U) + V)));
  EXPECT_TRUE(fuses((S * U) / maximum(row_sum(S), 1) + 0.5 * (square(S) * V)));
  EXPECT_TRUE(fuses(hadamard(U, rsqrt(row_sum(square(U)) / 16 + 1e-5))));
  EXPECT_TRUE(fuses_to_a_total(dot(S, log1p(exp(-scores)))));
}

TEST_F(KernelFusion, AValueNeededAtAnotherRowEndsTheKernel) {
  const dsl::Report report = explain(jit_lowering, S * tanh(S * u));
  EXPECT_THAT(step_names(report), testing::ElementsAre("spmv", "spmv"));
  EXPECT_NEAR(static_cast<double>(report.peak_bytes()), 4000, 64);
}

TEST_F(KernelFusion, AConjugateGradientStepIsThreeKernelsAndOneVector) {
  const auto x = dsl::Vector<float>::zeros(1000), r = u, p = v;
  const dsl::Scalar<float> rr(1);
  const auto q = S * p;
  const auto alpha = rr / dot(p, q);
  const auto r1 = r - alpha * q;
  const auto rr1 = dot(r1, r1);
  const dsl::Report report = explain(jit_lowering, assign(x, x + alpha * p), assign(r, r1),
                                     assign(p, r1 + rr1 / rr * p), assign(rr, rr1));
  EXPECT_EQ(report.steps().size(), 3U) << report;
  EXPECT_THAT(report.steps(), testing::Each(testing::Field(&dsl::Step::generated, true)));
  EXPECT_GE(report.peak_bytes(), 1000 * sizeof(float)) << report;
  EXPECT_LT(report.peak_bytes(), 1200 * sizeof(float)) << report;
}

}  // namespace
}  // namespace sparsefuse_test
