#include "runtime/cuda/graphs/gpu_steering.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include <utility>

#include "codegen/cuda/cuda_control.hpp"
#include "runtime/cuda/fixed_kernels.hpp"
#include "runtime/cuda/graphs/graph_recorder.hpp"
#include "runtime/cuda/graphs/host_value_table.hpp"

namespace dsl::detail {
namespace {

class GpuJudge final : public BoundStep {
 public:
  GpuJudge(const GpuEntry& entry, const prelude::JudgeArguments& arguments)
      : entry_(entry), arguments_(arguments) {}

  void run() override { entry_.launch(1, &arguments_); }

 private:
  GpuEntry entry_;
  prelude::JudgeArguments arguments_;
};

}  // namespace

std::unique_ptr<Recording> GpuSteering::record(const Work& work) const {
  const GpuEntry test_loop = fixed_entry<emit_cuda_loop>(queue_, "test_loop");
  const auto lock = hold(Lock::recording);
  if (!spare_) spare_ = new_stream(queue_.context, CU_STREAM_NON_BLOCKING);
  std::unique_ptr<Recording> recording;
  queue_.context.within(
      [&] { recording = GraphRecorder(queue_.stream, spare_.get(), test_loop).record(work); });
  return recording;
}

bool GpuSteering::is_recording() const {
  const Detour* detour = Detour::of(queue_.stream);
  return detour != nullptr && detour->recorder != nullptr;
}

void GpuSteering::record_loop(const prelude::Loop& loop, const Work& body) const {
  Detour::of(queue_.stream)->recorder->add_loop(loop, body);
}

bool GpuSteering::caller_captures() const { return queue_.stream.is_captured(); }

void GpuSteering::add_to_capture(const Work& work, std::shared_ptr<const void> owner) const {
  release_what_captures_kept();
  CUstream stream = Detour::of(queue_.stream)->stream;
  queue_.context.within([&] { give_to_graph(stream, std::move(owner)); });
  const Detour detour(queue_.stream, stream, Detour::Kind::captured);
  work();
}

/// The driver gives it back in a thread of its own, which may not call CUDA, and so not free a
/// plan.
struct GpuSteering::CapturedPlan {
  static void give_back(void* captured) {
    const std::unique_ptr<CapturedPlan> plan(static_cast<CapturedPlan*>(captured));
    plan->steering.keep_past_capture(std::move(plan->owner));
  }

  const GpuSteering& steering;
  std::shared_ptr<const void> owner;
};

void GpuSteering::give_to_graph(CUstream capturing, std::shared_ptr<const void> owner) const {
  const cuda_api::Driver& driver = queue_.context.driver;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  driver.cuStreamGetCaptureInfo(capturing, &status, nullptr, &graph, nullptr, nullptr, nullptr);

  std::unique_ptr<CapturedPlan> plan(new CapturedPlan{*this, std::move(owner)});
  CUuserObject object = nullptr;
  driver.cuUserObjectCreate(&object, plan.get(), CapturedPlan::give_back, 1,
                            CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  std::ignore = plan.release();
  const CUresult retained =
      driver.cuGraphRetainUserObject.unchecked(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  if (retained != CUDA_SUCCESS) driver.cuUserObjectRelease(object, 1);
  cuda_api::check(retained, "cuGraphRetainUserObject");
}

void GpuSteering::keep_past_capture(std::shared_ptr<const void> dying) const {
  const auto lock = hold(Lock::releases);
  kept_.push_back(std::move(dying));
}

void GpuSteering::release_what_captures_kept() const {
  auto lock = hold(Lock::releases);
  const std::vector<std::shared_ptr<const void>> dying = std::exchange(kept_, {});
  lock.unlock();
}

std::unique_ptr<HostValueTable> GpuSteering::host_value_table(Index count) const {
  return gpu_host_value_table(queue_, count);
}

std::unique_ptr<BoundStep> GpuSteering::bind_judge(DType dtype,
                                                   const prelude::JudgeArguments& arguments) const {
  const char* name = dtype == DType::f64 ? "judge_double" : "judge_float";
  return std::make_unique<GpuJudge>(fixed_entry<emit_cuda_convergence>(queue_, name), arguments);
}

// NVIDIA's wheels have NVTX in a package of its own, which a build need not have.
#ifdef NVTX_VERSION
void GpuSteering::begin_range(const char* name) const { nvtxRangePushA(name); }
void GpuSteering::end_range() const { nvtxRangePop(); }
#else
void GpuSteering::begin_range(const char* /*name*/) const {}
void GpuSteering::end_range() const {}
#endif

}  // namespace dsl::detail
