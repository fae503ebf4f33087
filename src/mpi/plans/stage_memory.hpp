// The tensors through which stages pass values on, and each stage as assignments to them.
#pragma once

#include "mpi/plans/rank_plan.hpp"

namespace dsl::detail {

/// `explain` plans on addresses that have no memory behind them.
enum class Backing : bool { none, memory };

class StageMemory {
 public:
  /// Buffers that are not in use at one time share memory. Throws `MemoryError` before it
  /// allocates.
  StageMemory(const RankPlan& plan, const MemoryLimit& limit, Backing backing);

  std::vector<Output> assignments_of(int stage) const;

  TermPtr tensor_of(const BufferRows& place) const;
  const TermPtr& tensor_of(int buffer) const { return buffers_[buffer]; }
  /// The target of an output, or this rank's share of its new tensor.
  const TermPtr& output(std::size_t index) const { return outputs_[index]; }

  Index buffer_bytes() const { return buffer_bytes_; }
  Index result_bytes() const { return result_bytes_; }

 private:
  std::shared_ptr<void> new_block(Index bytes);

  const RankPlan& plan_;
  Backing backing_;
  Index buffer_bytes_ = 0, result_bytes_ = 0, pretended_bytes_ = 0;
  std::vector<TermPtr> buffers_, outputs_;
};

/// The distributed tensor of which `share` is this rank's part, or with no shard `share` itself.
TermPtr whole_tensor(const Term& share, const Type& type, std::shared_ptr<const Shard> shard);

}  // namespace dsl::detail
