#include "planner/lowering/hoisting.hpp"

#include "graph/factorizations.hpp"

namespace dsl::detail {
namespace {

const Rule hoist_workspace{"hoist-workspace",
                           "queries and workspaces leave the batch loop and the run loop", exact,
                           nullptr};

std::vector<std::string_view> setup_of_gpu_factorization(const StepPlan& step) {
  const Op op = step.operation.op;
  if (op == Op::lu_logdet) return {};
  std::vector<std::string_view> setup = {"handle"};
  if (step.batched_call) setup.emplace_back("pointer arrays");
  if (!step.batched_call && has_codes(op)) setup.emplace_back("workspace query");
  if (op == Op::lu_factor) setup.emplace_back("pivots");
  return setup;
}

std::vector<std::string_view> setup_of(const StepPlan& step) {
  switch (step.routine) {
    case Routine::lapack: {
      std::vector<std::string_view> setup;
      if (step.operation.op == Op::lu_inverse)
        setup = {"workspace query", "a workspace for each thread"};
      if (step.factors_first) setup.emplace_back("a factor and pivots for each thread");
      if (step.operation.op == Op::lu_factor) setup.emplace_back("pivots for each thread");
      return setup;
    }
    case Routine::cusparse_sddmm:
    case Routine::cusparse_spmm:
    case Routine::cusparse_spmv: return {"descriptors", "workspace query", "preprocessing"};
    case Routine::gpu_factorization: return setup_of_gpu_factorization(step);
    default: return {};
  }
}

}  // namespace

void list_hoisted_setup(Schedule& schedule, bool reported) {
  int steps = 0;
  for (StepPlan& step : schedule.steps) {
    step.hoisted = setup_of(step);
    if (!step.hoisted.empty()) ++steps;
  }
  if (reported && steps > 0) schedule.firings.push_back({&hoist_workspace, steps});
}

}  // namespace dsl::detail
