// The temporaries that a plan needs.
#include <gtest/gtest.h>

#include <cstddef>
#include <dsl/dsl.hpp>

#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

TEST(PlannedMemory, LowRankAndMaskedFormulasNeverFormTheSquareMatrix) {
  constexpr dsl::Index n = 1'000'000;
  const auto [S, U, V, W, Z, u, v] = NamedOperands(n, 2, 1);
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    for (const dsl::Report& report :
         {explain(options, (U * V.t()) * u), explain(options, sum(square(S - (U * V.t()).mask(S)))),
          explain(options, exp(S).mask(S)), explain(options, diagonal(U * V.t())),
          explain(options, softmax((U * V.t() / 8).mask(S)) * W)}) {
      EXPECT_LE(report.peak_bytes(), 4 * n * sizeof(float)) << report;
      // A fused kernel could visit n x n positions and store none.
      for (const dsl::Step& step : report.steps()) EXPECT_LT(step.flops, 100.0 * n) << report;
    }
  }
}

TEST(PlannedMemory, DistributedTermsKeepAFewVectorsInDouble) {
  constexpr dsl::Index n = 1'000'000;
  const auto [S, U, V, W, Z, u, v] = NamedOperands(n, 2, 1);
  for (const auto& [options, vectors] : {std::pair(jit_lowering, 2.1), {library_lowering, 8.1}}) {
    for (const dsl::Report& report :
         {explain(options, (S + U * V.t() / n) * u), explain(options, sum(U * V.t()))}) {
      EXPECT_LE(report.peak_bytes(), vectors * n * sizeof(double)) << report;
      for (const dsl::Step& step : report.steps()) EXPECT_LT(step.flops, 100.0 * n) << report;
    }
  }
}

TEST(PlannedMemory, AsWrittenTheSquareMatrixIsCounted) {
  const NamedOperands named;
  const dsl::Options as_written{.lowering = dsl::Lowering::library, .rewrite = false};
  EXPECT_GE(explain(as_written, (named.U * named.V.t()) * named.u).peak_bytes(),
            sizeof(float) * 1000 * 1000);
}

TEST(PlannedMemory, AChainOfAnyLengthAlternatesBetweenTwoSlots) {
  const NamedOperands named;
  dsl::Lazy<dsl::Matrix<float>> layers = named.U;
  for (int layer = 0; layer < 20; ++layer) layers = tanh(named.S * layers);
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    const dsl::Report report = explain(options, layers);
    EXPECT_GE(report.steps().size(), 20U);
    EXPECT_EQ(report.peak_bytes(), 2 * sizeof(float) * 1000 * 16) << report;
  }
}

TEST(PlannedMemory, AValueKeepsItsSlotUntilItsLastReader) {
  const NamedOperands named;
  const auto kept = tanh(named.U);
  const dsl::Report report = explain(library_lowering, exp(abs(sigmoid(kept))) + kept);
  EXPECT_EQ(report.peak_bytes(), 3 * sizeof(float) * 1000 * 16) << report;
}

}  // namespace
}  // namespace sparsefuse_test
