// One kernel or library call of a schedule.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/basic_graph.hpp"
#include "ir/batch_kernel.hpp"
#include "ir/library_kernels.hpp"
#include "ir/operand.hpp"
#include "ir/sweep.hpp"
#include "ir/tile_kernel.hpp"

namespace dsl::detail {

/// The families of kernels. Emitters and backends see these, and never an operation of the graph.
using KernelForm =
    std::variant<BuiltIn, Sweep, TileKernel, BatchKernel, BlasCall, CusparseCall, Decomposition,
                 SparseBySparse, ScatteredProduct, SolverCall, SparseSubstitution, Factorization>;

/// What binding a step makes once, instead of for each matrix or run. Backends do as it says.
enum class Setup : std::uint8_t {
  handle,
  descriptors,
  pointer_arrays,  ///< for one call on many matrices, in place of a call on each
  batched_call,    ///< the same, for matrices that follow each other
  workspace_query,
  preprocessing,
  thread_workspaces,
  /// For an LU that nothing else reads. The step's first operand is then A, which it factors a
  /// matrix at a time, and its last is the codes.
  thread_factors,
  thread_pivots,
  pivots,
  analysis,  ///< of a sparse pattern
  iteration_plan,
};

struct StepPlan {
  std::string name;
  std::string_view origin = "built-in";  ///< or "generated", or the name of a library
  std::string_view why;                  ///< this kernel and not another
  std::vector<NodeId> nodes;             ///< what it computes, for reports

  KernelForm kernel;
  std::set<Setup> setup;
  std::vector<Operand> operands;  ///< all that it touches
  std::vector<int> written;       ///< places in `operands`

  /// Its kernel, if that is of this family or is this built-in one, or else null.
  template <class Form>
  const Form* kernel_if() const {
    if constexpr (std::is_convertible_v<Form, BuiltIn> && !std::is_same_v<Form, BuiltIn>) {
      return std::get_if<Form>(std::get_if<BuiltIn>(&kernel));
    } else {
      return std::get_if<Form>(&kernel);
    }
  }

  bool is_sweep() const { return std::holds_alternative<Sweep>(kernel); }
  const Sweep& sweep() const { return std::get<Sweep>(kernel); }

  /// The pattern of a sweep's domain, if it has one.
  PatternId swept_pattern() const { return is_sweep() ? sweep().domain.pattern : no_pattern; }
};

}  // namespace dsl::detail
