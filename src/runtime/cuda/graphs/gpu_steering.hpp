// Plans and loops as CUDA graphs, the library's own and the caller's.
#pragma once

#include <vector>

#include "runtime/cuda/driver/stream.hpp"
#include "runtime/steering.hpp"

namespace dsl::detail {

class GpuQueue;

class GpuSteering final : public Steering {
 public:
  explicit GpuSteering(const GpuQueue& queue) : queue_(queue) {}

  std::unique_ptr<Recording> record(const Work& work) const override;
  bool is_recording() const override;
  void record_loop(const prelude::Loop& loop, const Work& body) const override;
  bool caller_captures() const override;
  void add_to_capture(const Work& work, std::shared_ptr<const void> owner) const override;
  void keep_past_capture(std::shared_ptr<const void> dying) const override;
  std::unique_ptr<HostValueTable> host_value_table(Index count) const override;
  std::unique_ptr<BoundStep> bind_judge(DType dtype,
                                        const prelude::JudgeArguments& arguments) const override;
  void begin_range(const char* name) const override;
  void end_range() const override;

  /// Lets go of what that has kept, and of the plans whose graphs the caller has destroyed.
  void release_what_captures_kept() const;

 private:
  struct CapturedPlan;

  void give_to_graph(CUstream capturing, std::shared_ptr<const void> owner) const;

  const GpuQueue& queue_;
  mutable std::shared_ptr<CUstream_st> spare_;  ///< on which graphs are recorded
  mutable std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace dsl::detail
