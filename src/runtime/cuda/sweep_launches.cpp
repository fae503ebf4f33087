// A sweep as launches: one for whole rows and pieces, more if rows are long or anything is summed.
// A batch kernel takes the same arguments, and is one launch.
#include <algorithm>
#include <cstring>

#include "codegen/sweep_queries.hpp"
#include "graph/shapes.hpp"
#include "ir/gpu_work.hpp"
#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "runtime/cuda/gpu_steps.hpp"
#include "runtime/cuda/pattern_items.hpp"

namespace dsl::detail {
namespace {

using prelude::GpuOperand;

using prelude::GpuWork;

class SweepLaunches final : public BoundStep {
 public:
  SweepLaunches(const Gpu& gpu, const StepContext& context)
      : sweep_(context.step.sweep),
        operands_(context.operands),
        plan_(
            gpu_work(sweep_, context.pattern != nullptr ? context.pattern->size() : PatternSize{})),
        arguments_(sizeof(GpuWork) + operands_.size() * sizeof(GpuOperand)) {
    for (const BoundOperand& operand : operands_)
      kernel_operands_.push_back(kernel_operand(gpu, operand));
    const auto& kernel = static_cast<const GpuKernel&>(*context.kernel);
    if (context.step.routine == Routine::batch) {
      work_.items = context.step.small.batch;
      const Index matrices_in_block = prelude::threads_per_block / context.step.group_size;
      launches_.push_back({kernel.entry("sweep"), ceil_div(work_.items, matrices_in_block), work_});
      return;
    }
    describe_work(gpu, context);
    if (has_work_in_rows(context.pattern)) add_row_launches(kernel.entry("sweep"));
    if (!sweep_.column_sums.empty()) {
      launches_.push_back(
          {kernel.entry("column_sums"), blocks_for_warps(plan_.segments * sweep_.widest()), work_});
    }
    if (!finish_section(sweep_).stores.empty())
      launches_.push_back({kernel.entry("finish"), 1, work_});
  }

  void run() override {
    for (std::size_t place = 0; place < operands_.size(); ++place)
      read_host_value(operands_[place], kernel_operands_[place]);
    std::memcpy(&arguments_[sizeof(GpuWork)], kernel_operands_.data(),
                kernel_operands_.size() * sizeof(GpuOperand));
    for (const Launch& launch : launches_) {
      std::memcpy(arguments_.data(), &launch.work, sizeof(GpuWork));
      launch.entry.launch(launch.blocks, arguments_.data());
    }
  }

 private:
  struct Launch {
    GpuEntry entry;
    Index blocks;
    GpuWork work;
  };

  bool on_pattern() const { return sweep_.domain.on_pattern(); }

  bool has_work_in_rows(const Pattern* pattern) const {
    return !on_pattern() || pattern->entries() > 0 || sweep_.has_row_results();
  }

  void describe_work(const Gpu& gpu, const StepContext& context) {
    if (on_pattern()) work_ = work_on(gpu, *context.pattern);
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
      launches_.push_back({entry, segment_blocks * plan_.segments, work});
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
  std::span<const BoundOperand> operands_;
  GpuWorkPlan plan_;
  GpuWork work_ = {};
  std::vector<GpuOperand> kernel_operands_;
  std::vector<Launch> launches_;
  std::vector<std::byte> arguments_;  ///< a `SweepArguments` of this many operands
};

}  // namespace

std::unique_ptr<BoundStep> bind_gpu_sweep(const Gpu& gpu, const StepContext& context) {
  return std::make_unique<SweepLaunches>(gpu, context);
}

}  // namespace dsl::detail
