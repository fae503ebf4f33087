// Operands as cuSPARSE describes them.
#pragma once

#include <memory>

#include "runtime/backend.hpp"
#include "runtime/cuda/gpu.hpp"

namespace dsl::detail {

using SparseDescriptor = std::shared_ptr<cusparseSpMatDescr>;
using MatrixDescriptor = std::shared_ptr<cusparseDnMatDescr>;
using VectorDescriptor = std::shared_ptr<cusparseDnVecDescr>;

/// A dense operand as `count` contiguous runs of `length` elements, `leading` apart.
struct DenseRuns {
  explicit DenseRuns(const BoundOperand& operand);

  cusparseOrder_t order;
  Index count, length, leading;
};

cudaDataType cuda_type_of(DType dtype);

SparseDescriptor describe_sparse(const Gpu& gpu, const BoundOperand& operand);
/// In the other order than its own, the same memory describes the operand's transpose.
MatrixDescriptor describe_matrix(const Gpu& gpu, const BoundOperand& operand,
                                 cusparseOrder_t order);
VectorDescriptor describe_vector(const Gpu& gpu, const BoundOperand& operand);

}  // namespace dsl::detail
