#include "runtime/cuda/graphs/graph_recorder.hpp"

#include <utility>

#include "codegen/prelude/gpu_abi.hpp"
#include "dsl/errors.hpp"
#include "support/locks.hpp"

namespace dsl::detail {

class GraphRecorder::Graph final : public Recording {
 public:
  Graph(const GpuStream& sequence, std::shared_ptr<CUgraph_st> graph,
        std::vector<ChangingLaunch> changing)
      : sequence_(sequence), graph_(std::move(graph)), changing_(std::move(changing)) {
    const GpuContext& context = sequence.context;
    context.within([&] {
      CUgraphExec executable = nullptr;
      context.driver.cuGraphInstantiate(&executable, graph_.get(), 0);
      executable_ = context.owned(executable, context.driver.cuGraphExecDestroy);
    });
  }

  void replay() override {
    const cuda_api::Driver& driver = sequence_.context.driver;
    // Its routines use the handles' workspace, so it may not start amid another thread's routine.
    const auto lock = hold(Lock::gpu_handles);
    sequence_.submit_once([&](CUstream stream) {
      for (ChangingLaunch& launch : changing_) {
        CUDA_KERNEL_NODE_PARAMS node = {};
        node.func = launch.function;
        node.gridDimX = node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1;
        node.blockDimX = prelude::threads_per_block;
        node.kernelParams = &launch.arguments;
        driver.cuGraphExecKernelNodeSetParams(executable_.get(), launch.node, &node);
      }
      driver.cuGraphLaunch(executable_.get(), stream);
    });
  }

 private:
  const GpuStream& sequence_;
  std::shared_ptr<CUgraph_st> graph_;  ///< whose nodes name those of the executable
  std::shared_ptr<CUgraphExec_st> executable_;
  std::vector<ChangingLaunch> changing_;
};

GraphRecorder::~GraphRecorder() {
  sequence_.context.release_now([&] {
    if (captured_ != nullptr) abandon_capture();
    if (whole_ != nullptr) take_graph();
  });
}

std::unique_ptr<Recording> GraphRecorder::record(const Steering::Work& work) {
  CUgraph created = nullptr;
  driver_.cuGraphCreate(&created, 0);
  whole_ = created;
  {
    const Detour detour(sequence_, spare_, Detour::Kind::captured, this);
    capture_into(whole_);
    work();
    pause();
    if (detour.submissions <= 1) return nullptr;
  }
  return std::make_unique<Graph>(sequence_, take_graph(), std::move(changing_));
}

void GraphRecorder::add_changing_launch(const GpuEntry& entry, void* arguments) {
  entry.launch(1, arguments);
  changing_.push_back({latest_kernel(), entry.function(), arguments});
}

void GraphRecorder::add_loop(const prelude::Loop& loop, const Steering::Work& body) {
  CUgraph outer = captured_;
  CUgraphNodeParams node = {};
  node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  node.conditional.type = CU_GRAPH_COND_TYPE_WHILE;
  node.conditional.size = 1;
  node.conditional.ctx = sequence_.context.handle();
  driver_.cuGraphConditionalHandleCreate(&node.conditional.handle, outer, node.conditional.ctx, 0,
                                         0);
  const auto test = [&](bool has_run) {
    prelude::LoopArguments arguments{loop, node.conditional.handle, has_run ? 1 : 0};
    test_loop_.launch(1, &arguments);
  };

  test(false);
  CUgraphNode first_test = latest_kernel(), added = nullptr;
  pause();
  driver_.cuGraphAddNode(&added, outer, &first_test, nullptr, 1, &node);
  capture_into(node.conditional.phGraph_out[0]);
  body();
  test(true);
  pause();
  capture_into(outer, {&added, 1});
}

/// In the relaxed mode, a vendor's library may set itself up in its first call, and other threads
/// may allocate.
void GraphRecorder::capture_into(CUgraph graph, std::span<const CUgraphNode> after) {
  driver_.cuStreamBeginCaptureToGraph(spare_, graph, after.data(), nullptr, after.size(),
                                      CU_STREAM_CAPTURE_MODE_RELAXED);
  captured_ = graph;
}

void GraphRecorder::pause() {
  CUgraph graph = nullptr;
  driver_.cuStreamEndCapture(spare_, &graph);
  captured_ = nullptr;
}

/// A capture that was broken may take its graph with it, so that is not destroyed again.
void GraphRecorder::abandon_capture() {
  CUgraph whole = std::exchange(whole_, nullptr), graph = nullptr;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  driver_.cuStreamIsCapturing(spare_, &status);
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return;
  if (driver_.cuStreamEndCapture.unchecked(spare_, &graph) == CUDA_SUCCESS) whole_ = whole;
}

CUgraphNode GraphRecorder::latest_kernel() const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* nodes = nullptr;
  std::size_t count = 0;
  driver_.cuStreamGetCaptureInfo(spare_, &status, nullptr, nullptr, &nodes, nullptr, &count);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE || count != 1)
    throw DeviceError("cuStreamGetCaptureInfo: the capture was broken off");
  return nodes[0];
}

std::shared_ptr<CUgraph_st> GraphRecorder::take_graph() {
  return sequence_.context.owned(std::exchange(whole_, nullptr), driver_.cuGraphDestroy);
}

}  // namespace dsl::detail
