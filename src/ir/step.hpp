// One kernel or library call of a schedule.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "ir/batch_kernel.hpp"
#include "ir/operand.hpp"
#include "ir/sweep.hpp"

namespace dsl::detail {

enum class Routine : std::uint8_t {
  sweep,     ///< a generated kernel
  batch,     ///< a generated kernel on small matrices
  built_in,  ///< a precompiled kernel for one operation
  gemm,
  gemv,
  lapack,             ///< one of graph/factorizations.hpp
  gpu_factorization,  ///< the same, through cuSOLVER, cuBLAS and a few kernels around them
  gpu_product,        ///< a kernel for sparse times sparse, made for the operands' types
  cublas_gemm,
  cusparse_sddmm,
  cusparse_spmm,
  cusparse_spmv,
};

struct StepPlan {
  std::string name;
  Routine routine = Routine::built_in;
  std::string_view why;       ///< this routine and not another
  std::vector<NodeId> nodes;  ///< what it computes, for reports

  /// All that it touches. For one operation: the node's operands, its result, and a factor's codes.
  std::vector<Operand> operands;
  std::vector<int> written;  ///< places in `operands`

  Operation operation;  ///< unless it is a sweep
  Sweep sweep;          ///< if it is one
  BatchKernel small;    ///< of a `batch`
  /// Of a `lapack` step on an LU that nothing else reads: its first operand is A, which it factors
  /// a matrix at a time, and its last is the codes.
  bool factors_first = false;
  /// Of a `gpu_factorization`: one call for many matrices, not one each.
  bool batched_call = false;
  /// What is made once, when the plan is bound, instead of for each matrix or run.
  std::vector<std::string_view> hoisted;
  /// On a GPU, unless it is a sweep: the threads that share a row, entry or matrix.
  int group_size = 0;

  bool is_sweep() const { return routine == Routine::sweep; }
};

}  // namespace dsl::detail
