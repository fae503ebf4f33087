// A tile kernel as one launch, with a block for each strip and each part of its widest product.
#include <algorithm>
#include <cstring>

#include "ir/gpu_tiles.hpp"
#include "runtime/cuda/gpu_steps.hpp"
#include "runtime/cuda/patterns/gpu_indices.hpp"
#include "runtime/tile_operands.hpp"

namespace dsl::detail {
namespace {

/// A tile costs the same however few columns it has, so only a gap as wide as itself ends it early.
TileSize gpu_tile_size(const GpuTiles& plan) {
  return {prelude::gpu_strip_rows, plan.tile_cols(), plan.tile_cols()};
}

IndexAddresses addresses_in(const GpuQueue& queue) {
  return {[&](const Pattern& pattern) { return offsets_of(queue, pattern); },
          [&](const Pattern& pattern) { return columns_of(queue, pattern); },
          [&](const IndexArray& array) { return copy_of(queue, array); }, queue.device()};
}

Index blocks_for_strips(const StepContext& context, const GpuTiles& plan) {
  Index parts = 1;
  for (const TileResult& result : context.form<TileKernel>().program.results) {
    if (result.factor < 0) continue;
    parts = std::max(
        parts, ceil_div(context.operands[result.factor].shape.cols, plan.most_product_cols()));
  }
  const Shape& shape = context.operands.front().shape;
  return saturating_product(shape.batch * ceil_div(shape.rows, Index{prelude::gpu_strip_rows}),
                            parts);
}

class TileLaunch final : public BoundStep {
 public:
  TileLaunch(const GpuQueue& queue, const StepContext& context, const GpuTiles& plan)
      : tiles_(context.operands, gpu_tile_size(plan), addresses_in(queue)),
        entry_(entry_of(queue, context, "tiles")),
        blocks_(blocks_for_strips(context, plan)),
        arguments_(sizeof(prelude::TileDomain) + std::span(tiles_.operands).size_bytes()) {
    std::memcpy(arguments_.data(), &tiles_.domain, sizeof(prelude::TileDomain));
    for (std::size_t place = 0; place < context.operands.size(); ++place) {
      const BoundOperand& operand = context.operands[place];
      if (operand.on_host) tiles_.operands[place].number = number_in(operand);
    }
    std::memcpy(&arguments_[sizeof(prelude::TileDomain)], tiles_.operands.data(),
                std::span(tiles_.operands).size_bytes());
  }

  void run() override { entry_.launch(blocks_, arguments_.data()); }

 private:
  TileOperands tiles_;
  GpuEntry entry_;
  Index blocks_;
  std::vector<std::byte> arguments_;  ///< a `TileArguments` of this many operands
};

}  // namespace

std::unique_ptr<BoundStep> bind_gpu_tiles(const GpuQueue& queue, const StepContext& context) {
  return std::make_unique<TileLaunch>(queue, context,
                                      GpuTiles(context.form<TileKernel>(), context.step.operands));
}

}  // namespace dsl::detail
