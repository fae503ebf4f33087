// One kernel or library call of a schedule.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "ir/operand.hpp"
#include "ir/sweep.hpp"

namespace dsl::detail {

enum class Routine : std::uint8_t {
  sweep,     ///< a generated kernel
  built_in,  ///< a precompiled kernel for one operation
  gemm,
  gemv,
  gpu_product,  ///< a kernel for sparse times sparse, made for the operands' types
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

  /// All that it touches. For one operation: the node's operands, then its result.
  std::vector<Operand> operands;
  std::vector<int> written;  ///< places in `operands`

  Operation operation;  ///< unless it is a sweep
  Sweep sweep;          ///< if it is one
  int group_size = 0;   ///< of a `gpu_product`: the threads that share a row or an entry

  bool is_sweep() const { return routine == Routine::sweep; }
};

}  // namespace dsl::detail
