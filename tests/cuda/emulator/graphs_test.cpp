// The emulated driver's captures and graphs, and the rules that they enforce.
#include <functional>
#include <thread>

#include "cuda/emulator/emulated_driver.hpp"

namespace sparsefuse_test::emulator_test {

class GpuEmulatedDriverGraphs : public GpuEmulatedLibraries {
 protected:
  static constexpr auto global = CU_STREAM_CAPTURE_MODE_GLOBAL;
  static constexpr auto relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
  using Record = std::function<void()>;

  void SetUp() override {
    GpuEmulatedLibraries::SetUp();
    data = upload<float>({0, 0});
  }

  void TearDown() override {
    forget_graph();
    GpuEmulatedLibraries::TearDown();
  }

  void forget_graph() {
    if (executable) SPARSEFUSE_DRIVER(cuGraphExecDestroy)(std::exchange(executable, nullptr));
    if (graph) SPARSEFUSE_DRIVER(cuGraphDestroy)(std::exchange(graph, nullptr));
  }

  CUresult capture(const Record& record, CUstreamCaptureMode mode = global) {
    forget_graph();
    EXPECT_EQ(SPARSEFUSE_DRIVER(cuStreamBeginCapture)(stream, mode), CUDA_SUCCESS);
    record();
    return SPARSEFUSE_DRIVER(cuStreamEndCapture)(stream, &graph);
  }

  CUresult instantiate() { return SPARSEFUSE_DRIVER(cuGraphInstantiate)(&executable, graph, 0); }

  CUresult replay() {
    const CUresult status = executable ? CUDA_SUCCESS : instantiate();
    return status != CUDA_SUCCESS ? status : SPARSEFUSE_DRIVER(cuGraphLaunch)(executable, stream);
  }

  struct Position {
    CUgraph graph = nullptr;
    const CUgraphNode* nodes = nullptr;
    std::size_t count = 0;
  };

  static Position position_of(CUstream captured) {
    Position at;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    SPARSEFUSE_DRIVER(cuStreamGetCaptureInfo)(captured, &status, nullptr, &at.graph, &at.nodes,
                                              nullptr, &at.count);
    EXPECT_EQ(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    return at;
  }

  using RecordBody = std::function<void(CUstream, CUgraphConditionalHandle)>;

  /// Returns the status of the body's capture.
  CUresult loop(CUstream outer, const RecordBody& body, const RecordBody& before = {},
                unsigned flags = CU_GRAPH_COND_ASSIGN_DEFAULT) {
    CUgraphNodeParams parameters{};
    parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUDA_CONDITIONAL_NODE_PARAMS& asked = parameters.conditional;
    asked.type = CU_GRAPH_COND_TYPE_WHILE;
    asked.size = 1;
    driver().cuStreamGetCtx(outer, &asked.ctx);
    SPARSEFUSE_DRIVER(cuGraphConditionalHandleCreate)(&asked.handle, position_of(outer).graph,
                                                      asked.ctx, 1, flags);
    if (before) before(outer, asked.handle);
    const Position at = position_of(outer);
    CUgraphNode node = nullptr;
    SPARSEFUSE_DRIVER(cuGraphAddNode)(&node, at.graph, at.nodes, nullptr, at.count, &parameters);
    SPARSEFUSE_DRIVER(cuStreamUpdateCaptureDependencies)(outer, &node, nullptr, 1,
                                                         CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    CUstream inner = new_stream();
    SPARSEFUSE_DRIVER(cuStreamBeginCaptureToGraph)(inner, asked.phGraph_out[0], nullptr, nullptr, 0,
                                                   global);
    body(inner, asked.handle);
    return SPARSEFUSE_DRIVER(cuStreamEndCapture)(inner, nullptr);
  }

  /// Counts in `data[at]`, up to the next multiple.
  RecordBody count_to_multiple(int at, int of) {
    return [=, this](CUstream on, CUgraphConditionalHandle handle) {
      start(on, "add", data, at, 1);
      start(on, "go_on_unless_multiple", data + at, handle, of);
    };
  }

  /// Expects the call to be a violation, which invalidates the capture.
  void expect_refused(const std::function<CUresult()>& call, const char* why,
                      CUstreamCaptureMode mode = global) {
    EXPECT_EQ(capture([&] { expect_violation(call(), why); }, mode),
              CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        << why;
    EXPECT_EQ(graph, nullptr);
  }

  float* data = nullptr;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
};

TEST_F(GpuEmulatedDriverGraphs, AReplayIsOneLaunchThatReadsPinnedMemoryAnew) {
  float* const staging = pinned(1);
  *staging = 100;
  emulator::clear_calls();
  ASSERT_EQ(capture([&] {
              const auto count_up = [](void* value) { ++*static_cast<float*>(value); };
              SPARSEFUSE_DRIVER(cuLaunchHostFunc)(stream, count_up, staging);
              driver().cuMemcpyHtoDAsync(address_of(data), staging, 4, stream);
              start(stream, "add", data, 1, 5);
            }),
            CUDA_SUCCESS);
  EXPECT_EQ(emulator::traffic(), Traffic{});
  for (int run = 0; run < 3; ++run) ASSERT_EQ(replay(), CUDA_SUCCESS);
  EXPECT_EQ(emulator::traffic(), (Traffic{.bytes_to_device = 12, .launches = 3}));
  forget_graph();
  EXPECT_THAT(download(data, 2), ElementsAre(103, 15));
}

TEST_F(GpuEmulatedDriverGraphs, NewParametersReachOnlyLaterLaunches) {
  CUgraphNode node = nullptr;
  capture([&] {
    start(stream, "add", data, 0, 1);
    node = position_of(stream).nodes[0];
  });
  replay();
  int to = 1, term = 7;
  std::array<void*, 3> arguments{static_cast<void*>(&data), &to, &term};
  const CUDA_KERNEL_NODE_PARAMS changed{kernel("add"),    1,       1,       1,      1, 1, 1, 0,
                                        arguments.data(), nullptr, nullptr, nullptr};
  const auto change = [&] {
    return SPARSEFUSE_DRIVER(cuGraphExecKernelNodeSetParams)(executable, node, &changed);
  };
  ASSERT_EQ(change(), CUDA_SUCCESS);
  replay();
  EXPECT_THAT(download(data, 2), ElementsAre(1, 7));
  SPARSEFUSE_DRIVER(cuGraphDestroy)(std::exchange(graph, nullptr));
  expect_violation(change(), "the graph is not live");
}

TEST_F(GpuEmulatedDriverGraphs, BranchesAreOrderedOnlyByTheirEventsAndMustBeJoined) {
  CUstream branch = new_stream();
  const auto fork = [&](bool after_the_sum, bool joined) {
    return capture([&] {
      CUevent before = event_on(stream);
      start(stream, "add", data, 0, 1);
      driver().cuStreamWaitEvent(branch, after_the_sum ? event_on(stream) : before, 0);
      start(branch, "copy", data, 1, 0);
      if (joined) driver().cuStreamWaitEvent(stream, event_on(branch), 0);
    });
  };
  ASSERT_EQ(fork(true, true), CUDA_SUCCESS);
  replay();
  EXPECT_THAT(download(data, 2), ElementsAre(1, 1));
  ASSERT_EQ(fork(false, true), CUDA_SUCCESS);
  replay();
  EXPECT_THAT(download(data, 2), ElementsAre(2, 1));
  expect_violation(fork(true, false), "not been joined");
}

TEST_F(GpuEmulatedDriverGraphs, ALoopsDefaultIsSetOnceForEachLaunch) {
  const auto nest = [&](const RecordBody& before_inner) {
    driver().cuMemsetD8Async(address_of(data), 0, 8, stream);
    capture([&] {
      loop(stream, [&](CUstream on, CUgraphConditionalHandle handle) {
        loop(on, count_to_multiple(1, 4), before_inner);
        count_to_multiple(0, 3)(on, handle);
      });
    });
    for (int run = 0; run < 2; ++run) EXPECT_EQ(replay(), CUDA_SUCCESS);
    return download(data, 2);
  };
  EXPECT_THAT(nest(count_to_multiple(1, 4)), ElementsAre(6, 24));
  EXPECT_THAT(nest({}), ElementsAre(6, 8)) << "only the first turn enters the inner loop";
  CUgraphExec second = nullptr;
  expect_violation(SPARSEFUSE_DRIVER(cuGraphInstantiate)(&second, graph, 0), "one instantiation");
}

TEST_F(GpuEmulatedDriverGraphs, LoopsKeepTheirRules) {
  capture([&] { loop(stream, count_to_multiple(0, 3), {}, 0); });
  expect_violation(outcome(replay()), "has no default");
  expect_violation(outcome(start(stream, "go_on_unless_multiple", data, std::uint64_t{1}, 2)),
                   "is not running");
  capture([&] {
    const auto call_the_host = [](CUstream on, CUgraphConditionalHandle /*handle*/) {
      SPARSEFUSE_DRIVER(cuLaunchHostFunc)(on, [](void*) {}, nullptr);
    };
    expect_violation(loop(stream, call_the_host), "body cannot hold it");
  });
  EXPECT_NE(instantiate(), CUDA_SUCCESS);
}

TEST_F(GpuEmulatedDriverGraphs, ACaptureRefusesWhatItCannotHold) {
  const auto& calls = driver();
  CUevent outside = event_on(stream);
  float pageable = 0;
  expect_refused([&] { return calls.cuStreamSynchronize.unchecked(stream); }, "is capturing",
                 relaxed);
  expect_refused([&] { return calls.cuCtxSynchronize.unchecked(); }, "is capturing", relaxed);
  expect_refused([&] { return calls.cuEventQuery.unchecked(event_on(stream)); }, "in a capture",
                 relaxed);
  expect_refused([&] { return calls.cuStreamWaitEvent.unchecked(stream, outside, 0); }, "outside");
  expect_refused(
      [&] { return calls.cuMemcpyHtoDAsync.unchecked(address_of(data), &pageable, 4, stream); },
      "not pinned");
  expect_violation(SPARSEFUSE_DRIVER(cuStreamBeginCapture)(nullptr, global), "legacy");

  CUstream blocking = new_stream(CU_STREAM_DEFAULT);
  expect_refused(
      [&] {
        EXPECT_EQ(start(nullptr, "add", data), CUDA_SUCCESS);
        calls.cuStreamWaitEvent(blocking, event_on(stream), 0);
        return start(nullptr, "add", data);
      },
      "legacy stream would wait");

  capture([&] { start(stream, "add", data); });
  ASSERT_EQ(instantiate(), CUDA_SUCCESS);
  CUgraphExec earlier = std::exchange(executable, nullptr);
  expect_refused([&] { return SPARSEFUSE_DRIVER(cuGraphLaunch)(earlier, stream); }, "is capturing");
  executable = earlier;
}

TEST_F(GpuEmulatedDriverGraphs, UnsafeCallsDependOnTheModeAndTheThread) {
  CUevent outside = event_on(stream);
  const auto wait = [&] { return driver().cuEventSynchronize.unchecked(outside); };
  const auto wait_on_another_thread = [&] {
    CUresult status = CUDA_SUCCESS;
    std::thread([&] { status = wait(); }).join();
    return status;
  };
  CUdeviceptr address = 0;
  expect_refused([&] { return driver().cuMemAlloc.unchecked(&address, 4); }, "unsafe");
  expect_refused(wait, "unsafe", CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  expect_refused(wait_on_another_thread, "unsafe");
  EXPECT_EQ(capture(wait_on_another_thread, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), CUDA_SUCCESS);
  EXPECT_EQ(capture(wait, relaxed), CUDA_SUCCESS);
  CUstreamCaptureMode mode = relaxed;
  SPARSEFUSE_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
  EXPECT_EQ(capture(wait), CUDA_SUCCESS);
  SPARSEFUSE_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
}

TEST_F(GpuEmulatedDriverGraphs, AReplayNeedsItsMemoryAndItsModules) {
  CUdeviceptr address = 0;
  driver().cuMemAlloc(&address, 4);
  capture([&] { start(stream, "add", std::bit_cast<float*>(address)); });
  ASSERT_EQ(outcome(replay()), CUDA_SUCCESS);
  driver().cuMemFree(address);
  allocate(1);  // which may have the same address
  expect_violation(replay(), "has been freed");

  CUmodule loaded = nullptr;
  CUfunction function = nullptr;
  driver().cuModuleLoadData(&loaded, image_for_sm_90().data());
  driver().cuModuleGetFunction(&function, loaded, "add");
  int zero = 0;
  std::array<void*, 3> arguments{static_cast<void*>(&data), &zero, &zero};
  capture([&] {
    driver().cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr);
  });
  ASSERT_EQ(replay(), CUDA_SUCCESS);
  expect_violation(driver().cuModuleUnload.unchecked(loaded), "may still be running");
  expect_violation(replay(), "has been unloaded");
}

TEST_F(GpuEmulatedDriverGraphs, AUserObjectLastsUntilTheLastLaunchIsDone) {
  bool destroyed = false;
  capture([&] { start(stream, "add", data); });
  CUuserObject object = nullptr;
  const auto destroy = [](void* flag) { *static_cast<bool*>(flag) = true; };
  SPARSEFUSE_DRIVER(cuUserObjectCreate)(&object, &destroyed, destroy, 1,
                                        CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  SPARSEFUSE_DRIVER(cuGraphRetainUserObject)(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  replay();
  forget_graph();
  EXPECT_FALSE(destroyed);
  driver().cuStreamSynchronize(stream);
  EXPECT_TRUE(destroyed);
}

TEST_F(GpuEmulatedDriverGraphs, FailOnRequestWithNoViolation) {
  const auto add = [&] { start(stream, "add", data, 0, 1); };
  emulator::misbehave(emulator::GraphFault::captures_fail);
  EXPECT_EQ(capture(add), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  emulator::misbehave(emulator::GraphFault::has_no_memory_to_instantiate);
  ASSERT_EQ(capture(add), CUDA_SUCCESS);
  EXPECT_EQ(instantiate(), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_NE(capture([] { emulator::fail_call(emulator::calls().size()); }), CUDA_SUCCESS);
  add();
  EXPECT_THAT(download(data, 2), ElementsAre(1, 0)) << "the stream captures no more";
}

}  // namespace sparsefuse_test::emulator_test
