// Plans as CUDA graphs: the library's own, with loops in them, and the caller's.
#include <gmock/gmock.h>

#include "cuda/on_a_gpu.hpp"
#include "cuda/other_stream.hpp"
#include "cuda/solver_operands.hpp"
#include "cuda/traffic.hpp"
#include "fixtures/systems.hpp"

namespace sparsefuse_test {
namespace {

/// Each run adds a new dropout mask, times a CPU scalar, and counts down. The same on the CPU,
/// which has no graphs, says what to expect.
struct NoisySum {
  explicit NoisySum(dsl::Device device)
      : total(dsl::Matrix<float>::zeros(4, 16, device)), left(5, device) {}

  dsl::Plan plan(const dsl::Options& options = library_lowering) const {
    return compile(options, assign(total, total + weight * dropout(ones_like(total), 0.5, rng)),
                   assign(left, left - 1));
  }

  dsl::Matrix<float> total;
  dsl::Scalar<float> left, weight{1};
  dsl::Rng rng{7};
};

struct GpuGraphs : testing::Test {
  /// `run` is called with the weights 1, 4 and 16, so the total tells the masks apart.
  static oracle::Reference after_three(NoisySum& sum, const std::function<void()>& run) {
    for (const float weight : {1.0F, 4.0F, 16.0F}) {
      sum.weight.set(weight);
      run();
    }
    return contents(sum.total);
  }

  oracle::Reference three_on_the_cpu() {
    const dsl::Plan plan = on_cpu.plan();
    return after_three(on_cpu, [&] { plan.run(); });
  }

  static std::string text_of(const dsl::Plan& plan) { return plan.explain().text(); }

  NoisySum on_cpu{dsl::cpu()}, on_gpu{the_gpu};
  const OtherStream other;
};

TEST_F(GpuGraphs, AReplayHasNewMasksAndScalars) {
  const oracle::Reference expected = three_on_the_cpu();
  for (const dsl::Options& options : {library_lowering, jit_lowering}) {
    NoisySum sum(the_gpu);
    const dsl::Plan plan = sum.plan(options);
    EXPECT_TRUE(mentions(text_of(plan), {"one CUDA graph replays"}));
    EXPECT_TRUE(matches(after_three(sum, [&] { plan.run(); }), expected));
  }
}

TEST_F(GpuGraphs, ManyScalarsAllArrive) {
  std::vector<dsl::Scalar<double>> terms;
  const dsl::Scalar<double> total(0, the_gpu);
  dsl::Lazy<dsl::Scalar<double>> sum = total;
  for (int n = 0; n < 20; ++n) sum = sum + terms.emplace_back(0);
  const dsl::Plan plan = compile(library_lowering, assign(total, sum));
  for (int n = 0; n < 20; ++n) terms[n].set(1 << n);
  plan.run();
  EXPECT_EQ(total.value(), (1 << 20) - 1);
}

TEST_F(GpuGraphs, ALoopDrawsTheMasksThatRunsWould) {
  for (const NoisySum* sum : {&on_cpu, &on_gpu}) {
    const dsl::Plan plan = sum->plan();
    EXPECT_EQ(plan.run_while(sum->left, 0), 0);
    EXPECT_EQ(plan.run_while(sum->left, 2), 2);
    plan.run();
    EXPECT_EQ(plan.run_while(sum->left, std::numeric_limits<dsl::Index>::max()), 2);
    EXPECT_EQ(plan.run_while(sum->left, 9), 0);
    EXPECT_EQ(plan.run_while(dsl::Scalar<double>(1, sum->left.device()), 1), 1);
    EXPECT_EQ(plan.run_while(dsl::Scalar<float>(1), 1), 1);
  }
  EXPECT_TRUE(holds(on_gpu.total, contents(on_cpu.total)));
}

TEST_F(GpuGraphs, AFailedFactorizationStillStopsItsPlan) {
  const auto A = dsl::Matrix<float>::identity(3, the_gpu), L = A.clone();
  const dsl::Scalar<float> shift(0);
  const dsl::Plan plan = compile(jit_lowering, assign(L, sum(cholesky(A * (1 + shift))) * A));
  shift.set(3);
  plan.run();
  EXPECT_TRUE(holds(L, contents(A) * oracle::matrix({{6, 0, 0}, {0, 6, 0}, {0, 0, 6}})));
  shift.set(-2);
  EXPECT_ERROR(dsl::FactorizationError, plan.run(), "not positive definite");
  EXPECT_EQ(eval(max(L)).value(), 6);

  shift.set(0);
  const std::string profile = plan.profile().text();
  EXPECT_TRUE(mentions(
      profile, {"for the codes of a factorization with no Info: 1 download of 4 B, 1 wait"}));
  const dsl::StreamScope scope = other.scope();
  other.capture([&] { EXPECT_ERROR(dsl::DeviceError, plan.run(), "step 1", "dsl::Info"); });
}

TEST_F(GpuGraphs, TheCallersGraphHasNewMasksAndScalarsAndKeepsItsPlan) {
  std::optional<dsl::Plan> plan = on_gpu.plan();
  const OtherStream::Graph graph = other.capture([&] {
    const dsl::StreamScope scope = other.scope();
    plan->run();
    plan.reset();
  });
  dsl::release_memory();
  const dsl::StreamScope scope = other.scope();
  EXPECT_EQ(on_gpu.left.value(), 5);
  const auto replay = [&] {
    other.launch(graph);
    other.wait();  // as the scalar is read when the graph gets to it
  };
  EXPECT_TRUE(matches(after_three(on_gpu, replay), three_on_the_cpu()));
}

TEST_F(GpuGraphs, TheCallersGraphMayHoldTheVendorsRoutines) {
  const NamedOperands in = operands_on_the_gpu(16, 16, 3);
  const dsl::Plan plan = compile(library_lowering, assign(in.Z, in.S * (in.U * in.V)));
  const dsl::StreamScope scope = other.scope();
  other.launch(other.capture([&] { plan.run(); }));
  EXPECT_TRUE(holds(in.Z, contents(in.S) * (contents(in.U) * contents(in.V))));
}

TEST_F(GpuGraphs, OtherWorkIsRefusedAndLeavesTheCaptureWhole) {
  const dsl::Plan plan = on_gpu.plan();
  const dsl::StreamScope scope = other.scope();
  const OtherStream::Graph graph = other.capture([&] {
    EXPECT_ERROR(dsl::DeviceError, eval(library_lowering, on_gpu.total + 1), "being captured");
    EXPECT_ERROR(dsl::DeviceError, run(library_lowering, assign(on_gpu.left, on_gpu.left - 1)),
                 "being captured");
    EXPECT_ERROR(dsl::DeviceError, on_gpu.left.value(), "being captured");
    EXPECT_ERROR(dsl::DeviceError, on_gpu.left.set(1), "being captured");
    EXPECT_ERROR(dsl::DeviceError, plan.run_while(on_gpu.left, 3), "being captured");
    EXPECT_ERROR(dsl::DeviceError, dsl::synchronize(), "being captured");
    plan.run();
  });
  other.launch(graph);
  EXPECT_EQ(on_gpu.left.value(), 4);
}

using GpuEmulatedGraphs = GpuGraphs;

TEST_F(GpuEmulatedGraphs, ALoopIsOneGraphAndOneWait) {
  const dsl::Plan plan = on_gpu.plan();
  const emulator::Traffic traffic =
      traffic_during([&] { EXPECT_EQ(plan.run_while(on_gpu.left, 100), 5); });
  // The other launch takes the scalar and the key there.
  EXPECT_EQ(traffic, (emulator::Traffic{8, 8, 1, 2}));
}

/// A routine may be several kernels, with its partial sums in the workspace that graphs use too.
TEST_F(GpuEmulatedGraphs, NoneStartsInTheMiddleOfAnotherThreadsRoutine) {
  const dsl::Plan plan = on_gpu.plan();
  const auto replays = [] { return std::ranges::count(emulator::calls(), "cuGraphLaunch"); };
  std::thread runner;
  gpu_queue().with_cublas([&](const auto&, auto) {
    runner = std::thread([&] { plan.run(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_EQ(replays(), 0);
  });
  runner.join();
  EXPECT_EQ(replays(), 1);
}

TEST_F(GpuEmulatedGraphs, APlanGoesWithTheLastGraphThatHeldIt) {
  const auto capture_and_drop = [&] {
    const dsl::StreamScope scope = other.scope();
    const dsl::Plan plan = on_gpu.plan();
    other.launch(other.capture([&] { plan.run(); }));
  };
  const auto live_after = [&] {
    capture_and_drop();
    dsl::synchronize();
    dsl::release_memory();
    return emulator::live();
  };
  const emulator::Live first = live_after();
  EXPECT_EQ(live_after(), first);
  EXPECT_EQ(first.graphs, 0);
}

TEST_F(GpuEmulatedGraphs, WithoutThemTheHostLaunchesAndLoops) {
  const dsl::Sparse<double> A = diffusion(4), on_device = A.to(the_gpu);
  const auto b = dsl::Vector<double>::random(16, 1, the_gpu), x = b.clone();
  EXPECT_EQ(on_cpu.plan().run_while(on_cpu.left, 9), 5);
  using enum emulator::GraphFault;
  for (const emulator::GraphFault fault : {captures_fail, routines_break_captures,
                                           has_no_conditionals, has_no_memory_to_instantiate}) {
    emulator::misbehave(fault);
    const NoisySum sum(the_gpu);
    const dsl::Plan plan = sum.plan();
    plan.run();
    EXPECT_EQ(plan.run_while(sum.left, 9), 4);
    EXPECT_TRUE(holds(sum.total, contents(on_cpu.total)));

    const dsl::Plan solver = compile(library_lowering, assign(x, solve(on_device, b, dsl::Cg{})));
    solver.run();
    EXPECT_LE(relative_residual(A, x, b), 1e-8);
    EXPECT_TRUE(mentions(solver.profile().text(), {"no CUDA graph", "for the tests of its loops"}));
  }
}

}  // namespace
}  // namespace sparsefuse_test
