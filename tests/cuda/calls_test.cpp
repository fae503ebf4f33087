// Which CUDA calls the backend makes, and when.
#include <gmock/gmock.h>

#include <filesystem>

#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/process.hpp"
#include "runtime/cuda/driver/gpu_compiler.hpp"
#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

using testing::AnyOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct GpuEmulatedCalls : OnAGpu {
  /// Without those that enter and leave the context.
  template <class Action>
  static std::vector<std::string> calls_during(const Action& action) {
    emulator::clear_calls();
    action();
    std::vector<std::string> calls = emulator::calls();
    std::erase_if(calls, [](const std::string& call) {
      return call == "cuCtxPushCurrent" || call == "cuCtxPopCurrent";
    });
    return calls;
  }

  static std::vector<std::string> calls_of(const dsl::Plan& plan) {
    return calls_during([&] { plan.run(); });
  }

  static dsl::Plan with_no_graph(const dsl::Assignment& assignment) {
    emulator::misbehave(emulator::GraphFault::captures_fail);
    const dsl::Plan plan = compile(library_lowering, assignment);
    plan.run();  // which moves the handles back to the library's stream
    return plan;
  }
};

TEST_F(GpuEmulatedCalls, FusedAttentionIsOneLaunch) {
  EXPECT_THAT(calls_of(compile(jit_lowering, assign(Z, attention()))),
              ElementsAre("cuLaunchKernel"));
}

TEST_F(GpuEmulatedCalls, ALibraryPlanSetsNothingUpWhileItRuns) {
  const dsl::Assignment by_parts = assign(Z, softmax((U * V.t()).mask(S)) * W);
  EXPECT_THAT(calls_of(compile(library_lowering, by_parts)), ElementsAre("cuGraphLaunch"));
  EXPECT_THAT(calls_of(with_no_graph(by_parts)),
              ElementsAre("cuMemsetD8Async", "cusparseSDDMM", "cuLaunchKernel", "cuMemsetD8Async",
                          "cusparseSpMM"));
}

TEST_F(GpuEmulatedCalls, AConjugateGradientStepWaitsForNothing) {
  const auto &x = u, &r = v;
  const dsl::Vector<float> p = r.clone();
  const dsl::Scalar<float> rr = dot(r, r);
  const auto q = S * p;
  const auto alpha = rr / dot(p, q);
  const auto r1 = r - alpha * q;
  const auto rr1 = dot(r1, r1);
  const std::vector<std::string> calls =
      calls_of(compile(jit_lowering, assign(x, x + alpha * p), assign(r, r1),
                       assign(p, r1 + rr1 / rr * p), assign(rr, rr1)));
  EXPECT_THAT(calls, ElementsAre("cuGraphLaunch"));
}

TEST_F(GpuEmulatedCalls, AnEmptyMaskLaunchesNothing) {
  const auto empty = dsl::Sparse<float>::from_coo(S.rows(), S.cols(), {}, {}, {}, the_gpu);
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    EXPECT_THAT(calls_of(compile(options, assign(empty, tanh(U * V.t()).mask(empty)))), IsEmpty());
    EXPECT_EQ(eval(options, (U * V.t()).mask(empty)).nnz(), 0);
  }
}

TEST_F(GpuEmulatedCalls, ARepeatedEvaluationReusesMemoryAndIndices) {
  if (dsl::detail::allocations_are_exact) GTEST_SKIP() << "a sanitized build has no pool";
  const auto evaluate = [&] { eval(jit_lowering, attention()); };
  evaluate();
  EXPECT_THAT(calls_during(evaluate), ElementsAre("cuModuleGetFunction", "cuLaunchKernel"));
}

TEST_F(GpuEmulatedCalls, ARepeatedEvaluationReusesTheVendorsDescriptorsAndBuffers) {
  const oracle::Reference s = contents(S);
  const auto check = [&](const dsl::Matrix<float>& X, const dsl::Vector<float>& x) {
    const auto [sampled, product, column] =
        eval(library_lowering, (X * W.t()).mask(S), S * X, S * x);
    EXPECT_TRUE(holds(sampled, (contents(X) * contents(W).t()).mask(s)));
    EXPECT_TRUE(holds(product, s * contents(X)));
    EXPECT_TRUE(holds(column, s * contents(x)));
  };
  check(U, u);
  const std::int64_t queries = dsl::stats().workspace_queries;
  const std::vector<std::string> calls = calls_during([&] { check(V, v); });
  EXPECT_THAT(calls, Not(Contains(AnyOf(HasSubstr("cusparseCreate"), HasSubstr("preprocess")))));
  EXPECT_EQ(dsl::stats().workspace_queries, queries);

  // A plan that lives on keeps its own.
  const dsl::Plan plan = with_no_graph(assign(Z, S * U));
  check(V, v);
  plan.run();
  EXPECT_TRUE(holds(Z, s * contents(U)));
}

TEST_F(GpuEmulatedCalls, AVendorsWorkspaceCountsAsMemory) {
  const dsl::Assignment product = assign(Z, S * U);
  const std::size_t workspace = compile(library_lowering, product).explain().peak_bytes();
  ASSERT_GT(workspace, 0);
  EXPECT_ERROR(
      dsl::MemoryError,
      compile({.lowering = dsl::Lowering::library, .memory_limit = workspace - 1}, product),
      "cusparseSpMM");
}

TEST_F(GpuEmulatedCalls, AKernelIsUnloadedOnlyOnceItHasFinished) {
  using namespace dsl::detail;
  static const GpuContext& context = *new GpuContext(0);
  static const GpuStream& stream = *new GpuStream(context);
  const std::string_view source = R"(extern "C" __global__ void idle(const int unused) {})";
  const long modules = emulator::live().modules;
  int argument = 0;
  GpuKernel(context, compile_for_gpu({&source, 1}, context.architecture()).front().image)
      .entry("idle", stream)
      .launch(1, &argument);
  context.report_failed_releases();
  EXPECT_EQ(emulator::live().modules, modules);
}

SPARSEFUSE_CHILD_PROGRAM(run_under_a_profiler) {
  const NamedOperands in = operands_on_the_gpu();
  compile(library_lowering, assign(in.Z, softmax((in.U * in.V.t()).mask(in.S)) * in.W)).run();
}

TEST_F(GpuEmulatedCalls, AProfilerSeesEachStepAndEachReplay) {
  const std::string printer = SPARSEFUSE_TEST_BINARY_DIR "/librange_printer.so";
  if (!std::filesystem::exists(printer)) GTEST_SKIP() << "the toolkit has no NVTX";
  const ProcessResult profiled = run_under_a_profiler.run({{"NVTX_INJECTION64_PATH", printer}});
  EXPECT_THAT(profiled.output, HasSubstr("[cusparseSDDMM][softmax][cusparseSpMM][steps 1 to 3]"));
}

SPARSEFUSE_CHILD_PROGRAM(fault_in_a_kernel) {
  const NamedOperands in = operands_on_the_gpu();
  const dsl::Plan plan =
      compile(library_lowering, assign(in.Z, softmax((in.U * in.V.t()).mask(in.S)) * in.W));
  emulator::fail_next_launch_asynchronously();
  EXPECT_ERROR(dsl::DeviceError, plan.run(), "step 2 (softmax)", "CUDA_ERROR_ILLEGAL_ADDRESS");
  emulator::clear_calls();
}

TEST_F(GpuEmulatedCalls, SyncPinsAKernelsFaultToItsStep) {
  EXPECT_TRUE(succeeded(fault_in_a_kernel.run({{"SPARSEFUSE_SYNC", "1"}})));
}

TEST_F(GpuEmulatedCalls, OtherwiseTheFaultSurfacesAtTheNextWait) {
  const dsl::Plan plan = compile(jit_lowering, assign(Z, attention()));
  emulator::fail_next_launch_asynchronously();
  plan.run();
  EXPECT_ERROR(dsl::DeviceError, dsl::synchronize(), "CUDA_ERROR_ILLEGAL_ADDRESS",
               "SPARSEFUSE_SYNC=1");
  emulator::clear_calls();
}

TEST_F(GpuEmulatedCalls, AFailedLaunchNamesItsOwnStepAndStopsThePlan) {
  const dsl::Plan plan = with_no_graph(assign(Z, softmax((U * V.t()).mask(S)) * W));
  calls_of(plan);
  const std::vector<std::string> calls = emulator::calls();
  emulator::clear_calls();
  emulator::fail_call(std::ranges::find(calls, "cuLaunchKernel") - calls.begin());
  EXPECT_ERROR(dsl::DeviceError, plan.run(), "step 2 (softmax)", "cuLaunchKernel");
  EXPECT_EQ(std::ranges::count(emulator::calls(), "cusparseSpMM"), 0);
}

}  // namespace
}  // namespace sparsefuse_test
