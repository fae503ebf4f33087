// Sparse direct solves on a GPU.
#pragma once

#include <memory>

#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/solvers/sparse_factor.hpp"

namespace dsl::detail {

/// By cuDSS if that is installed. The host factors otherwise, and whenever cuDSS's factors fail.
std::unique_ptr<SparseFactor> gpu_sparse_factor(const GpuQueue& queue,
                                                const FactorRequest& request);

/// X with T X = B, or T.t() X = B, where T is a triangle of the first operand; B and X follow it.
std::unique_ptr<BoundStep> gpu_substitution(const GpuQueue& queue,
                                            std::span<const BoundOperand> operands, bool upper,
                                            bool transposed);

}  // namespace dsl::detail
