// Capturing launches and loops into a CUDA graph.
#pragma once

#include <vector>

#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "runtime/steering.hpp"

namespace dsl::detail {

/// The context must be current for as long as it lives.
class GraphRecorder {
 public:
  /// Nothing else may use `spare` meanwhile.
  GraphRecorder(const GpuStream& sequence, CUstream spare, const GpuEntry& test_loop)
      : sequence_(sequence),
        driver_(sequence.context.driver),
        spare_(spare),
        test_loop_(test_loop) {}
  GraphRecorder(const GraphRecorder&) = delete;
  GraphRecorder& operator=(const GraphRecorder&) = delete;
  ~GraphRecorder();

  /// Null if a graph would save no launch.
  std::unique_ptr<Recording> record(const Steering::Work& work);

  // For that work to call.
  /// A launch of one block, which reads its arguments again at each replay.
  void add_changing_launch(const GpuEntry& entry, void* arguments);
  void add_loop(const prelude::Loop& loop, const Steering::Work& body);

 private:
  struct ChangingLaunch {
    CUgraphNode node;
    CUfunction function;
    void* arguments;
  };
  class Graph;

  void capture_into(CUgraph graph, std::span<const CUgraphNode> after = {});
  void pause();
  void abandon_capture();
  CUgraphNode latest_kernel() const;
  std::shared_ptr<CUgraph_st> take_graph();

  const GpuStream& sequence_;
  const cuda_api::Driver& driver_;
  CUstream spare_;
  const GpuEntry& test_loop_;
  CUgraph whole_ = nullptr;
  CUgraph captured_ = nullptr;  ///< the whole, or the body of a loop; null during a pause
  std::vector<ChangingLaunch> changing_;
};

}  // namespace dsl::detail
