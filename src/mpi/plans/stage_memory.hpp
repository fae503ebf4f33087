// The tensors through which stages pass values on, and each stage as assignments to them.
#pragma once

#include "mpi/plans/rank_plan.hpp"
#include "mpi/plans/scratch_memory.hpp"

namespace dsl::detail {

class StageMemory {
 public:
  /// Buffers come from `scratch`, and the new tensors of outputs from `results`.
  StageMemory(const RankPlan& plan, ScratchMemory& scratch, ArenaLender& results);

  std::vector<Output> assignments_of(int stage) const;

  TermPtr tensor_of(const BufferRows& place) const;
  const TermPtr& tensor_of(int buffer) const { return buffers_[buffer]; }
  /// The target of an output, or this rank's share of its new tensor.
  const TermPtr& output(std::size_t index) const { return outputs_[index]; }

  Index result_bytes() const { return result_bytes_; }

 private:
  const RankPlan& plan_;
  Index result_bytes_ = 0;
  std::vector<TermPtr> buffers_, outputs_;
};

/// The distributed tensor of which `share` is this rank's part, or with no shard `share` itself.
TermPtr whole_tensor(const Term& share, const Type& type, std::shared_ptr<const Shard> shard);

}  // namespace dsl::detail
