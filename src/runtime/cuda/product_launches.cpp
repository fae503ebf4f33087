// Sparse times sparse, through the kernels in codegen/prelude/sparse_products/gpu_product.cuh.
#include <algorithm>

#include "codegen/prelude/sparse_products/product_abi.hpp"
#include "graph/sizes/shapes.hpp"
#include "ir/gpu_work.hpp"
#include "runtime/cuda/gpu_steps.hpp"
#include "runtime/cuda/pattern_items.hpp"
#include "runtime/cuda/vendor/spgemm.hpp"

namespace dsl::detail {
namespace {

static_assert(gpu_piece_length <= Index{32} * prelude::window_entries_per_thread,
              "a piece of a row must fit a warp's window");

class ProductLaunches final : public BoundStep {
 public:
  ProductLaunches(const GpuQueue& queue, const StepContext& context) : operands_(context.operands) {
    const auto& kernel = context.form<SparseBySparse>();
    run_ = entry_of(queue, context, "run");
    arguments_.a = built_in_operand(queue, operands_[0]);
    arguments_.b = built_in_operand(queue, operands_[1]);
    arguments_.c = built_in_operand(queue, operands_[2]);

    const Pattern& pattern = *operands_[2].pattern;
    const Index batch = operands_[2].shape.batch;
    if (kernel.method != SparseBySparse::Method::by_rows) {
      blocks_ = blocks_for_threads(
          saturating_product(pattern.entries() * batch, prelude::threads_per_dot));
    } else if (pattern.entries() > 0) {
      prelude::GpuWork& work = arguments_.work = work_on(queue, pattern);
      work.items = work.pieces + pattern.size().gpu_work.tiles;
      blocks_ = blocks_for_warps(saturating_product(prelude::product_turns(work), batch));
    }
    if (kernel.method == SparseBySparse::Method::summed_dots) {
      finish_ = entry_of(queue, context, "finish");
      arguments_.total = operands_.back().data;
      arguments_.partials = reinterpret_cast<double*>(context.workspace);
      arguments_.partial_count = blocks_ = std::min(blocks_, most_total_blocks);
    }
  }

  void run() override {
    run_.launch(blocks_, &arguments_);
    if (arguments_.total != nullptr) finish_.launch(1, &arguments_);
  }

 private:
  std::span<const BoundOperand> operands_;
  prelude::ProductArguments arguments_ = {};
  Index blocks_ = 0;
  GpuEntry run_, finish_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_gpu_product(const GpuQueue& queue, const StepContext& context) {
  auto launches = std::make_unique<ProductLaunches>(queue, context);
  if (!context.form<SparseBySparse>().by_cusparse) return launches;
  return bind_cusparse_spgemm(queue, context, std::move(launches));
}

}  // namespace dsl::detail
