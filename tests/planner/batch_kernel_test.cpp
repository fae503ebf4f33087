// What is fused into kernels on small matrices, and what is hoisted around LAPACK.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

using testing::Contains;
using testing::ElementsAre;

struct SmallMatrixPlan : testing::Test {
  const dsl::Batch<double> A = dsl::Batch<double>::zeros(1000, 8, 8),
                           b = dsl::Batch<double>::zeros(1000, 8, 1);
  const dsl::Matrix<double> I = dsl::Matrix<double>::identity(8);
};

TEST_F(SmallMatrixPlan, ARegularisedSolveIsOneKernelThatStoresNoFactor) {
  for (const dsl::Side side : {dsl::lower, dsl::upper}) {
    const dsl::Report report =
        explain(jit_lowering, cholesky_solve(cholesky(A + 0.5 * I, side), b, side));
    EXPECT_THAT(step_names(report), ElementsAre("cholesky+substitute+substitute")) << report;
    EXPECT_EQ(report.peak_bytes(), 0);
  }
}

TEST_F(SmallMatrixPlan, OneFactorizationServesAllItsUsers) {
  EXPECT_THAT(step_names(explain(jit_lowering, solve(A, b), inverse(A), logdet(A))),
              ElementsAre(testing::StartsWith("lu+lu_")));
  const std::vector<std::string> names =
      step_names(explain(library_lowering, solve(A, b), inverse(A), logdet(A)));
  EXPECT_EQ(std::ranges::count(names, "dgetrf"), 1);
}

TEST_F(SmallMatrixPlan, JitGeneratesProductsThatAutomaticLeavesToBlas) {
  const auto B = dsl::Batch<double>::zeros(300, 32, 32);
  EXPECT_TRUE(explain(jit_lowering, B * B).steps().at(0).generated);
  EXPECT_THAT(step_names(explain(B * B + B)), Contains("dgemm"));
}

TEST_F(SmallMatrixPlan, OnlyAPlanThatCanThrowStagesItsTarget) {
  const dsl::Info info;
  EXPECT_THAT(step_names(explain(jit_lowering, assign(A, cholesky(A, info)))),
              ElementsAre("cholesky"));
  EXPECT_THAT(step_names(explain(jit_lowering, assign(A, cholesky(A)))),
              ElementsAre("cholesky", "copy"));
}

TEST_F(SmallMatrixPlan, TheReportShowsWhatIsHoisted) {
  const dsl::Report report = explain(library_lowering, inverse(A));
  EXPECT_THAT(report.rewrites(), Contains("hoist-workspace"));
  EXPECT_TRUE(mentions(report.text(), {"dgetri", "hoisted: workspace query"}));
}

TEST_F(SmallMatrixPlan, LapacksWorkspaceDoesNotGrowWithTheBatch) {
  const dsl::Info info;
  const auto peak_for = [&](Index count) {
    const auto many = dsl::Batch<double>::zeros(count, 8, 8);
    return compile(library_lowering, assign(many.clone(), inverse(many, info)))
        .explain()
        .peak_bytes();
  };
  EXPECT_EQ(peak_for(1000), peak_for(10'000));
}

SPARSEFUSE_SUITE(SmallProduct, backends());

TEST_P(SmallProduct, FusesWithElementwiseWorkAndBroadcasts) {
  const auto A = dsl::Batch<float>::random(37, 3, 5, 1, device()),
             B = dsl::Batch<float>::random(37, 11, 5, 2, device());
  const auto formula = [](const auto& a, const auto& b, const auto& bias) {
    return tanh(exp(a) * b.t() + 2 * bias);
  };
  const auto bias = random_matrix(1, 11, 3);
  EXPECT_TRUE(agrees(formula, A, B, bias));
  if (options().lowering == dsl::Lowering::jit) {
    EXPECT_THAT(step_names(explain(options(), formula(A, B, bias))), ElementsAre("product"));
  }
  EXPECT_TRUE(agrees([](const auto& a) { return softmax(tril(a * a.t()) * a) - row_sum(a); }, A));
}

}  // namespace
}  // namespace sparsefuse_test
