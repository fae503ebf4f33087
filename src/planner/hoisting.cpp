#include "planner/hoisting.hpp"

namespace dsl::detail {
namespace {

const Rule hoist_workspace{"hoist-workspace",
                           "queries and workspaces leave the batch loop and the run loop", nullptr};

/// A factorization on a GPU has its list already, which goes with the choice of routine.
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
    default: return step.hoisted;
  }
}

}  // namespace

void hoist_setup(Schedule& schedule, bool reported) {
  int steps = 0;
  for (StepPlan& step : schedule.steps) {
    step.hoisted = setup_of(step);
    if (!step.hoisted.empty()) ++steps;
  }
  if (reported && steps > 0) schedule.firings.push_back({&hoist_workspace, steps});
}

}  // namespace dsl::detail
