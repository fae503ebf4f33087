// A step of one operation, through its kernel in codegen/prelude/gpu_built_in.cuh.
#include <algorithm>

#include "graph/op_table.hpp"
#include "graph/shapes.hpp"
#include "graph/views.hpp"
#include "ir/gpu_work.hpp"
#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "runtime/cuda/gpu_steps.hpp"

namespace dsl::detail {
namespace {

struct Geometry {
  Index blocks = 0;
  Index partials = 0;  ///< for each result
  Index finishing_blocks = 0;
};

Geometry geometry_of(Op op, const BoundOperand& first, const BoundOperand& out) {
  constexpr Index terms_per_thread = 8;
  const Index results = element_count(stored_shape(out));
  if (is_total(op)) {
    const Index threads = ceil_div(element_count(stored_shape(first)), terms_per_thread);
    const Index blocks = std::clamp<Index>(blocks_for_threads(threads), 1, most_total_blocks);
    return {blocks, blocks, 1};
  }
  if (is_sum_across(op)) {
    const Index chunks = chunks_of_sum(op, first.shape, results);
    return {blocks_for_threads(chunks * results), chunks,
            chunks > 1 ? blocks_for_warps(results) : 0};
  }
  if (op == Op::paste) return {blocks_for_threads(element_count(stored_shape(first)))};
  if (op == Op::map || op == Op::cast || op == Op::realign) return {blocks_for_threads(results)};
  return {results == 0 ? 0 : blocks_for_warps(out.shape.batch * out.shape.rows)};
}

class BuiltInLaunches final : public BoundStep {
 public:
  BuiltInLaunches(const Gpu& gpu, const StepContext& context)
      : operands_(context.operands),
        geometry_(geometry_of(context.step.operation.op, operands_.front(), operands_.back())) {
    for (std::size_t place = 0; place < std::size(arguments_.in); ++place)
      arguments_.in[place] = built_in_operand(gpu, input(place));
    arguments_.out = built_in_operand(gpu, operands_.back());

    const Operation& operation = context.step.operation;
    if (is_generator(operation.op)) {
      BoundOperand positions;
      positions.layout = layout_argument(operation);
      arguments_.positions = kernel_operand(gpu, positions);
    }
    const auto& kernel = static_cast<const GpuKernel&>(*context.kernel);
    run_ = kernel.entry("run");
    if (geometry_.finishing_blocks > 0) finish_ = kernel.entry("finish");
    arguments_.partials = reinterpret_cast<double*>(context.workspace);
    arguments_.partial_count = geometry_.partials;
  }

  void run() override {
    for (std::size_t place = 0; place < std::size(arguments_.in); ++place)
      read_host_value(input(place), arguments_.in[place].at);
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

std::unique_ptr<BoundStep> bind_gpu_built_in(const Gpu& gpu, const StepContext& context) {
  return std::make_unique<BuiltInLaunches>(gpu, context);
}

}  // namespace dsl::detail
