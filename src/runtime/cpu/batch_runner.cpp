#include "runtime/cpu/batch_runner.hpp"

#include <algorithm>

#include "graph/sizes/shapes.hpp"
#include "runtime/cpu/streamed_copy.hpp"
#include "runtime/jit/host_kernels.hpp"
#include "support/parallel.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

/// A multiple of every SIMD width, so that only the end of the batch leaves lanes idle.
constexpr Index matrices_per_tile = 16;

/// Whether an output is better written past the cache: it is too large to stay there, and its
/// matrices are whole cache lines. Those of a page or more measured slower that way.
bool streams_matrices(const BoundOperand& operand) {
  constexpr Index page = 4096;
  const Index size = size_of(operand.dtype),
              matrix = operand.shape.rows * operand.shape.cols * size;
  return operand.shape.batch * matrix >= streams_from_bytes && matrix < page &&
         (reinterpret_cast<Index>(operand.data) | operand.layout.batch * size | matrix) %
                 cache_line ==
             0;
}

/// More than a kernel's frame takes: each value, and what computing it needs, at the largest size
/// and with a matrix in each lane of the widest vector.
std::size_t frame_bound(const BatchKernel& kernel) {
  constexpr std::size_t widest_vector = 64, largest = max_small_extent * max_small_extent;
  std::size_t matrices = 0;
  for (const MatrixValue& value : kernel.values)
    matrices += std::holds_alternative<Decomposition>(value.source) ? 8 : 2;
  return stack_for_kernel_calls + matrices * largest * widest_vector;
}

Index work_for_one(const BatchKernel& kernel, const MatrixValue& value) {
  if (!std::holds_alternative<Decomposition>(value.source)) return value.rows * value.cols;
  const MatrixValue& a = kernel.values[value.operands.front()];
  return 4 * a.rows * a.cols * value.rows;
}

class BatchRunner final : public BoundStep {
 public:
  explicit BatchRunner(const StepContext& context)
      : kernel_(static_cast<const HostKernel&>(*context.kernel)),
        batch_(context.form<BatchKernel>().batch),
        frame_bytes_(frame_bound(context.form<BatchKernel>())) {
    for (const BoundOperand& operand : context.operands) {
      operands_.push_back({operand.data, nullptr, 0, operand.layout.batch, operand.layout.row,
                           operand.layout.col, streams_matrices(operand)});
    }
    for (const MatrixValue& value : context.form<BatchKernel>().values)
      work_ += static_cast<double>(batch_ * work_for_one(context.form<BatchKernel>(), value));
  }

  void run() override {
    prelude::KernelArguments arguments = {};
    arguments.operands = operands_.data();
    parallel_for(ceil_div(batch_, matrices_per_tile), work_, [&](Index first, Index last) {
      prelude::Tile tile = {};
      tile.first_row = first * matrices_per_tile;
      tile.last_row = std::min(batch_, last * matrices_per_tile);
      with_stack_room(frame_bytes_, [&] { kernel_.sweep(arguments, tile); });
    });
  }

 private:
  const HostKernel& kernel_;
  Index batch_;
  std::size_t frame_bytes_;
  std::vector<prelude::KernelOperand> operands_;
  double work_ = 0;
};

}  // namespace

std::unique_ptr<BoundStep> bind_batch_kernel(const StepContext& context) {
  return std::make_unique<BatchRunner>(context);
}

}  // namespace dsl::detail
