// A sweep as launches: one for whole rows and pieces, more if rows are long or anything is summed.
// A batch kernel takes the same arguments, and is one launch.
#include <algorithm>
#include <cstring>
#include <iterator>

#include "codegen/sweep_queries.hpp"
#include "graph/sizes/shapes.hpp"
#include "ir/gpu_work.hpp"
#include "runtime/cuda/gpu_steps.hpp"
#include "runtime/cuda/pattern_items.hpp"

namespace dsl::detail {
namespace {

using prelude::GpuOperand;

using prelude::GpuWork;

struct Launch {
  GpuEntry entry;
  Index blocks;
  GpuWork work;
};

/// Launches of kernels that take a `SweepArguments`.
class Launches final : public BoundStep {
 public:
  Launches(const GpuQueue& queue, const StepContext& context, std::vector<Launch> launches)
      : launches_(std::move(launches)), arguments_(sizeof(GpuWork)) {
    for (const BoundOperand& operand : context.operands) {
      const GpuOperand passed = kernel_operand(queue, operand);
      append(std::span(&passed, 1));
    }
    std::vector<long> counts;
    if (context.step.is_sweep()) {
      for (const FeatureCount& count : context.step.sweep().feature_counts)
        counts.push_back(count.value);
    }
    if (counts.empty()) counts.push_back(0);
    append(std::span(counts));
  }

  void run() override {
    for (const Launch& launch : launches_) {
      std::memcpy(arguments_.data(), &launch.work, sizeof(GpuWork));
      launch.entry.launch(launch.blocks, arguments_.data());
    }
  }

 private:
  void append(auto values) {
    std::ranges::copy(std::as_bytes(values), std::back_inserter(arguments_));
  }

  std::vector<Launch> launches_;
  std::vector<std::byte> arguments_;  ///< a `SweepArguments` of this many operands
};

class SweepLaunchList {
 public:
  SweepLaunchList(const GpuQueue& queue, const StepContext& context)
      : sweep_(context.step.sweep()),
        plan_(gpu_work(sweep_,
                       context.pattern != nullptr ? context.pattern->size() : PatternSize{})) {
    describe_work(queue, context);
    if (has_work_in_rows(context.pattern)) add_row_launches(entry_of(queue, context, "sweep"));
    if (!sweep_.column_sums.empty()) {
      launches.push_back({entry_of(queue, context, "column_sums"),
                          blocks_for_warps(plan_.segments * sweep_.widest()), work_});
    }
    if (!finish_section(sweep_).stores.empty())
      launches.push_back({entry_of(queue, context, "finish"), 1, work_});
  }

  std::vector<Launch> launches;

 private:
  bool on_pattern() const { return sweep_.domain.on_pattern(); }

  bool has_work_in_rows(const Pattern* pattern) const {
    return !on_pattern() || pattern->entries() > 0 || sweep_.has_row_results();
  }

  void describe_work(const GpuQueue& queue, const StepContext& context) {
    if (on_pattern()) work_ = work_on(queue, *context.pattern);
    work_.cols = plan_.cols;
    work_.piece_length = plan_.piece_length;
    work_.pieces = plan_.counts.pieces;
    work_.segments = plan_.segments;
    work_.last_phase = sweep_.phases;
    work_.partials = context.workspace;
    work_.totals = context.workspace + plan_.partials.of_pieces * size_of(sweep_.dtype);
    work_.records = plan_.records;
  }

  void add_row_launches(const GpuEntry& entry) {
    const auto add = [&](int phase, Index items, Index segment_blocks) {
      GpuWork work = work_;
      work.phase = phase;
      work.items = items;
      work.segment_items = items * (sweep_.domain.batch / plan_.segments);
      work.segment_blocks = segment_blocks;
      launches.push_back({entry, segment_blocks * plan_.segments, work});
    };
    const WorkCounts& counts = plan_.counts;
    add(1, counts.pieces + counts.tiles, plan_.segment_blocks);
    if (counts.pieces == 0) return;

    // Each group finds its record of sums by its place in the grid of the first launch.
    const auto blocks_for = [&](Index items) {
      return plan_.records > 0 ? plan_.segment_blocks : plan_.blocks_for(sweep_, items);
    };
    for (int phase = 2; phase <= sweep_.phases; ++phase)
      add(phase, counts.pieces, blocks_for(counts.pieces));
    if (sweep_.has_row_results())
      add(sweep_.phases + 1, counts.long_rows, blocks_for(counts.long_rows));
  }

  const Sweep& sweep_;
  GpuWorkPlan plan_;
  GpuWork work_ = {};
};

}  // namespace

std::unique_ptr<BoundStep> bind_gpu_sweep(const GpuQueue& queue, const StepContext& context) {
  return std::make_unique<Launches>(queue, context, SweepLaunchList(queue, context).launches);
}

std::unique_ptr<BoundStep> bind_gpu_batch_kernel(const GpuQueue& queue,
                                                 const StepContext& context) {
  const auto& kernel = context.form<BatchKernel>();
  GpuWork work = {};
  work.items = kernel.batch;
  const Index blocks = ceil_div(work.items, prelude::threads_per_block / kernel.group_size);
  return std::make_unique<Launches>(
      queue, context, std::vector<Launch>{{entry_of(queue, context, "sweep"), blocks, work}});
}

}  // namespace dsl::detail
