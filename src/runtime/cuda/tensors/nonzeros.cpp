// `from_dense` and `prune` on a GPU.
#include "graph/sizes/shapes.hpp"
#include "runtime/cuda/tensors/gpu_tensors.hpp"
#include "runtime/cuda/tensors/marks.hpp"

namespace dsl::detail {
SparseArrays GpuTensors::nonzeros(const BoundOperand& matrix) const {
  const IndexWork work(queue_);
  const prelude::GpuMatrix elements = gpu_matrix(work, matrix);
  const Index count = element_count(stored_shape(matrix));
  const RankedMarks marks(work, count);
  SelectionKernels::for_each(queue_, marks.bits(), prelude::MarkNonzeros{elements, marks.on_gpu()});
  marks.rank();
  const NewSparseMatrix result(queue_, matrix.shape, matrix.dtype, [&](GpuPatternBuilder& to) {
    SelectionKernels::for_each(queue_, matrix.shape.rows,
                               prelude::CountMarked{elements, marks.on_gpu(), work(to.offsets)});
    to.allocate_counted_entries();
  });
  SelectionKernels::for_each(
      queue_, count,
      prelude::ListMarked{elements, marks.on_gpu(), result.csr().columns, result.values()});
  return result.finished();
}

}  // namespace dsl::detail
