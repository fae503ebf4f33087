// Planning and compiling for a GPU, from operands on the host. This needs only NVRTC.
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "cuda/on_a_gpu.hpp"

namespace sparsefuse_test {
namespace {

dsl::Options planned_for(const std::string& target, dsl::Lowering lowering = dsl::Lowering::jit) {
  return {.lowering = lowering, .target = target};
}

struct GpuExplain : testing::Test, NamedOperands {};

TEST_F(GpuExplain, ShowsTheTargetTheSourceAndTheResources) {
  const dsl::Report report = explain(planned_for("sm_90"), attention());
  ASSERT_EQ(step_names(report), std::vector<std::string>{"sddmm+softmax+spmm"});
  const dsl::Step& step = report.steps().front();
  EXPECT_TRUE(step.generated);
  EXPECT_TRUE(mentions(step.source, {"__global__", "__shfl_xor_sync"}));
  EXPECT_EQ(step.source.find("atomic"), std::string::npos);
  EXPECT_GT(step.registers, 8);
  EXPECT_TRUE(mentions(
      report.text(), {"sm_90", std::to_string(step.registers) + " registers", "why: " + step.why}));

  const nlohmann::json json = nlohmann::json::parse(report.json());
  EXPECT_EQ(json["target"], "sm_90");
  EXPECT_EQ(json["steps"][0]["registers"], step.registers);
}

TEST_F(GpuExplain, ReadsSharedMemoryAndSpillsFromTheAssembler) {
  // A total passes through one double for each warp.
  EXPECT_EQ(explain(planned_for("sm_90"), sum(U)).steps().front().shared_bytes, 32 * 8);
  // 2,048 doubles are 128 registers of each thread, and two such rows are live at once.
  const auto wide = dsl::Matrix<double>::zeros(1000, 2048);
  const auto pattern = S.cast<double>();
  EXPECT_GT(explain(planned_for("sm_90"), (wide * wide.t()).mask(pattern) * wide)
                .steps()
                .back()
                .spill_bytes,
            0);
}

TEST_F(GpuExplain, LeavesTheHostsPlanAlone) {
  const dsl::Matrix<float> before = eval(jit_lowering, S * U);
  explain(planned_for("sm_90"), S * U);
  EXPECT_EQ(explain(jit_lowering, S * U).steps().front().source.find("__global__"),
            std::string::npos);
  EXPECT_TRUE(holds(eval(jit_lowering, S * U), contents(before)));
}

TEST_F(GpuExplain, NamesTheLibraryRoutines) {
  const dsl::Report report =
      explain(planned_for("sm_90", dsl::Lowering::library), attention() * (U.t() * V));
  const std::vector<std::string> names = step_names(report);
  for (const char* routine : {"cusparseSDDMM", "softmax", "cusparseSpMM", "cublasSgemm"}) {
    EXPECT_EQ(std::ranges::count(names, routine) > 0, true) << routine << " in\n" << report;
  }
}

TEST_F(GpuExplain, AutomaticChoosesForEachStepAndSaysWhy) {
  const NamedOperands large(20'000, 16, 8);
  const auto steps_of = [](const auto& expression) {
    return explain(planned_for("sm_90", dsl::Lowering::automatic), expression).steps();
  };
  const dsl::Step alone = steps_of(large.S * large.u).at(0),
                  fused = steps_of(relu(large.S * large.u)).at(0);
  EXPECT_EQ(alone.name, "cusparseSpMV");
  EXPECT_TRUE(mentions(alone.why, {"nothing fuses"}));
  EXPECT_TRUE(fused.generated);
  EXPECT_TRUE(mentions(fused.why, {"fusing"}));
  EXPECT_TRUE(mentions(steps_of(S * u).at(0).why, {"too small"}));
}

TEST_F(GpuExplain, AnUnknownTargetIsNamed) {
  for (const char* target : {"sm_70", "sm_9", "sm_900", "h100", "90"}) {
    EXPECT_ERROR(dsl::Error, explain(planned_for(target), u + v), target, "unknown", "sm_90");
  }
}

TEST_F(GpuExplain, AHundredWidthsOfDenseTimesSparseShareTheirKernels) {
  const auto graph = ring_graph(3000, 7);
  std::set<std::string> kernels;
  for (Index k = 1; k <= 100; ++k) {
    const dsl::Report report =
        explain(planned_for("sm_90"), tanh(dsl::Matrix<float>::zeros(k, 3000) * graph.t()));
    for (const dsl::Step& step : report.steps()) kernels.insert(step.source);
  }
  EXPECT_GT(kernels.size(), 1);
  EXPECT_LE(kernels.size(), 16);
}

struct GpuExplainHeadlines : testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, GpuExplainHeadlines,
                         testing::Values("sm_75", "sm_86", "sm_90", "sm_120"),
                         [](const auto& named) { return std::string(named.param); });

TEST_P(GpuExplainHeadlines, SpillNothing) {
  for (const Index k : {32, 64, 128}) {
    const NamedOperands in(100, k);
    for (const dsl::Report& report :
         {explain(planned_for(GetParam()), (in.U * in.V.t()).mask(in.S)),
          explain(planned_for(GetParam()), in.S * in.V),
          explain(planned_for(GetParam()), in.attention())}) {
      ASSERT_EQ(report.steps().size(), 1) << report;
      EXPECT_GT(report.steps().front().registers, 0) << report;
      EXPECT_EQ(report.steps().front().spill_bytes, 0) << report;
    }
  }
}

}  // namespace
}  // namespace sparsefuse_test
