// The largest elements of each row, through the kernels in codegen/prelude/tensors/gpu_largest.cuh.
#include <algorithm>

#include "runtime/cuda/tensors/gpu_tensors.hpp"
#include "runtime/cuda/tensors/tensor_work.hpp"

namespace dsl::detail {
namespace {

using LargestKernels =
    ItemKernelsIn<TensorPrelude<prelude_text::gpu_largest>, prelude::CountLargest,
                  prelude::ListLargest, prelude::CountTopLists, prelude::SortTopLists>;

void list_largest(const IndexWork& work, const BoundOperand& matrix, Index count,
                  const prelude::GpuCsr& result, prelude::GpuValues values) {
  constexpr Index most_blocks_for_long_rows = 4096;
  const Index rows = matrix.shape.rows;
  const Index longest =
      matrix.pattern != nullptr ? matrix.pattern->longest_row() : matrix.shape.cols;
  const auto launch = [&](Index blocks, bool takes_long_rows) {
    LargestKernels::for_each(work.queue, blocks * prelude::threads_per_block,
                             prelude::ListLargest{gpu_matrix(work, matrix), count,
                                                  takes_long_rows ? 1 : 0, result, values});
  };
  launch(blocks_for_warps(rows), false);
  if (longest > prelude::longest_row_for_a_warp)
    launch(std::min(rows, most_blocks_for_long_rows), true);
}

}  // namespace

SparseArrays GpuTensors::largest(const BoundOperand& matrix, Index count) const {
  const IndexWork work(queue_);
  const NewSparseMatrix result(queue_, matrix.shape, matrix.dtype, [&](GpuPatternBuilder& to) {
    LargestKernels::for_each(
        queue_, matrix.shape.rows,
        prelude::CountLargest{gpu_matrix(work, matrix), count, work(to.offsets)});
    to.allocate_counted_entries();
  });
  if (result.csr().entries > 0) list_largest(work, matrix, count, result.csr(), result.values());
  return result.finished();
}

SparseArrays GpuTensors::from_top_lists(const Shape& shape, DType dtype,
                                        const BoundOperand& lists) const {
  const prelude::GpuTopLists pairs{lists.as<double>(), lists.shape.cols / 2};
  const NewSparseMatrix result(queue_, shape, dtype, [&](GpuPatternBuilder& to) {
    LargestKernels::for_each(queue_, shape.rows,
                             prelude::CountTopLists{pairs, to.work(to.offsets)});
    to.allocate_counted_entries();
  });
  LargestKernels::for_each(queue_, shape.rows * pairs.length,
                           prelude::SortTopLists{pairs, result.csr(), result.values()});
  return result.finished();
}

void GpuTensors::argmax_of_rows(const BoundOperand& matrix, std::span<Index> columns) const {
  const IndexWork work(queue_);
  const Index rows = matrix.shape.rows;
  const IndexArray found = work.allocate(rows, true);
  list_largest(work, matrix, 1, {{}, work(found), rows, rows}, {});
  queue_.copy_to_host(columns.data(), found.data(), found.bytes());
}

}  // namespace dsl::detail
