// Which steps go to BLAS, to built-in kernels and to generated ones.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

TEST(LoweringChoice, LargeDenseProductsGoToBlas) {
  const auto floats = dsl::Matrix<float>::zeros(200, 300);
  const auto doubles = dsl::Matrix<double>::zeros(200, 300);
  for (const dsl::Options& options : {dsl::Options{}, jit_lowering, library_lowering}) {
    EXPECT_THAT(step_names(explain(options, floats * floats.t())), testing::ElementsAre("sgemm"));
    EXPECT_THAT(step_names(explain(options, doubles.t() * doubles)), testing::ElementsAre("dgemm"));
    EXPECT_THAT(step_names(explain(options, floats.t() * floats.col(0))),
                testing::ElementsAre("sgemv"));
    EXPECT_FALSE(explain(options, floats * floats.t()).steps().at(0).generated);
  }
}

TEST(LoweringChoice, ATinyProductIsNotWorthACallToBlas) {
  const auto tiny = dsl::Matrix<float>::zeros(3, 3);
  EXPECT_THAT(step_names(explain(tiny * tiny)), testing::ElementsAre("product"));
}

TEST(LoweringChoice, TheLibraryLoweringRunsEachOperationAlone) {
  const dsl::Report report = explain(library_lowering, NamedOperands().attention());
  EXPECT_THAT(step_names(report), testing::ElementsAre("sddmm", "divide", "softmax", "spmm"));
  EXPECT_THAT(report.steps(), testing::Each(testing::Field(&dsl::Step::source, "")));
}

TEST(LoweringChoice, SmallWorkGetsBuiltInKernelsAndTheReportSaysWhy) {
  const dsl::Report report = explain(NamedOperands(10, 4, 2).attention());
  ASSERT_FALSE(report.steps().empty());
  EXPECT_THAT(report.steps(), testing::Each(testing::Field(&dsl::Step::generated, false)));
  EXPECT_TRUE(mentions(report.text(), {"built-in", "too little work to repay a compile"}));
}

TEST(LoweringChoice, LargeWorkGetsAGeneratedKernel) {
  const dsl::Report report = explain(NamedOperands().attention());
  EXPECT_THAT(report.steps(), testing::ElementsAre(testing::Field(&dsl::Step::generated, true)));
  EXPECT_THAT(report.text(), testing::Not(testing::HasSubstr("no kernel is generated")));
}

}  // namespace
}  // namespace sparsefuse_test
