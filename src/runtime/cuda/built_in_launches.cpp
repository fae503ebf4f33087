// A step of one operation, through its kernel in codegen/prelude/gpu_built_in.cuh.
#include <algorithm>

#include "graph/sizes/shapes.hpp"
#include "ir/gpu_work.hpp"
#include "runtime/cuda/gpu_steps.hpp"

namespace dsl::detail {
namespace {

struct Geometry {
  Index blocks = 0;
  Index partials = 0;  ///< for each result
  Index finishing_blocks = 0;
};

Geometry geometry_of(const StepPlan& step, std::span<const BoundOperand> operands) {
  const BoundOperand &first = operands.front(), &out = operands.back();
  constexpr Index terms_per_thread = 8;
  const Index results = element_count(stored_shape(out));
  if (step.kernel_if<built_in::Total>() != nullptr) {
    const Index threads = ceil_div(element_count(stored_shape(first)), terms_per_thread);
    const Index blocks = std::clamp<Index>(blocks_for_threads(threads), 1, most_total_blocks);
    return {blocks, blocks, 1};
  }
  if (const auto* sum = step.kernel_if<built_in::SumAcross>()) {
    const Index chunks = chunks_of_sum(sum->axis, first.shape, results);
    return {blocks_for_threads(chunks * results), chunks,
            chunks > 1 ? blocks_for_warps(results) : 0};
  }

  // The others loop over their work, so any grid is right, and these are large enough to be fast.
  if (const auto* copy = step.kernel_if<built_in::CopyRows>())
    return {blocks_for_threads(copy->puts ? element_count(operands[1].shape) : results)};
  if (step.kernel_if<built_in::PlaceEntries>() != nullptr)
    return {results == 0 ? 0 : blocks_for_warps(out.shape.batch * first.shape.rows)};
  if (step.kernel_if<built_in::Paste>() != nullptr)
    return {blocks_for_threads(element_count(stored_shape(first)))};
  if (step.kernel_if<built_in::Map>() != nullptr ||
      step.kernel_if<built_in::Convert>() != nullptr ||
      step.kernel_if<built_in::Realign>() != nullptr)
    return {blocks_for_threads(results)};
  return {results == 0 ? 0 : blocks_for_warps(out.shape.batch * out.shape.rows)};
}

class BuiltInLaunches final : public BoundStep {
 public:
  BuiltInLaunches(const GpuQueue& queue, const StepContext& context)
      : operands_(context.operands), geometry_(geometry_of(context.step, operands_)) {
    for (std::size_t place = 0; place < std::size(arguments_.in); ++place)
      arguments_.in[place] = built_in_operand(queue, input(place));
    arguments_.out = built_in_operand(queue, operands_.back());

    run_ = entry_of(queue, context, "run");
    if (geometry_.finishing_blocks > 0) finish_ = entry_of(queue, context, "finish");
    arguments_.partials = reinterpret_cast<double*>(context.workspace);
    arguments_.partial_count = geometry_.partials;
    if (const auto* corner = context.step.kernel_if<built_in::PlaceEntries>()) {
      arguments_.corner_row = corner->row;
      arguments_.corner_col = corner->col;
    }
  }

  void run() override {
    run_.launch(geometry_.blocks, &arguments_);
    finish_.launch(geometry_.finishing_blocks, &arguments_);
  }

 private:
  /// Places that the operation has no operand for repeat the first.
  const BoundOperand& input(std::size_t place) const {
    return operands_[place + 1 < operands_.size() ? place : 0];
  }

  std::span<const BoundOperand> operands_;
  Geometry geometry_;
  prelude::BuiltInArguments arguments_ = {};
  GpuEntry run_, finish_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_gpu_built_in(const GpuQueue& queue, const StepContext& context) {
  return std::make_unique<BuiltInLaunches>(queue, context);
}

}  // namespace dsl::detail
