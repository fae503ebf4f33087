// A schedule: the steps and buffers that compute a program. It is immutable and holds no data.
#pragma once

#include <vector>

#include "dsl/options.hpp"
#include "graph/program.hpp"
#include "ir/step.hpp"
#include "planner/rules/rewriter.hpp"

namespace dsl::detail {

/// The part of a schedule that is bound and run. It is copied for each call with new sizes, so it
/// has no graph.
struct Procedure {
  struct Result {
    PatternId pattern = no_pattern;
    bool has_target = false;
  };

  Machine machine;
  std::vector<Result> results;  ///< one for each output

  std::vector<StepPlan> steps;
  std::vector<Check> checks;  ///< in the order in which an `Info` keeps failures
  std::vector<Buffer> buffers;
  std::vector<IndexMapFormula> index_maps;
  std::vector<bool> used_patterns;    ///< those that a step or an output needs built
  std::vector<bool> listed_patterns;  ///< and with their columns, which tile kernels do without
  int arena_slots = 0;
};

struct Schedule : Procedure {
  Program program;
  std::vector<NodeId> core_nodes;  ///< by written node; negative for those that were not desugared
  std::vector<NodeId> desugared;   ///< the outputs before any rule
  std::vector<NodeId> rewritten;   ///< and after all
  std::vector<Firing> firings;

  Lowering asked = Lowering::library;
  Lowering lowering = Lowering::library;  ///< never `automatic`
  std::string_view reason;                ///< why, if the planner chose it
};

// With a number in place of each symbol. Only such a one can be bound, or reported.
Procedure procedure_with_values(Procedure procedure, const SymbolValues& values);
Schedule with_values(Schedule schedule, const SymbolValues& values);

}  // namespace dsl::detail
