// The report on a distributed plan: the whole expression, and this rank's steps.
#pragma once

#include "mpi/plans/actions.hpp"
#include "runtime/plans/bound_plan.hpp"

namespace dsl::detail {

/// What is known of an action only once the plan is bound, or has been profiled.
struct ActionFacts {
  const BoundPlan* stage = nullptr;
  Profile profile = {};  ///< of a stage
  double seconds = 0;    ///< of any other action
  std::vector<std::string> details = {};
};

struct RankReportSubject {
  const RankPlan& plan;
  const StageMemory& memory;
  const Options& options;
  Use use;
  std::span<const Action> actions;
  std::span<const ActionFacts> facts;  ///< for each action
  bool is_profiled = false;
  /// Of all that a bound plan holds but its results. Otherwise of its buffers alone.
  Index temporary_bytes = 0;
};

Report rank_report(const RankReportSubject& subject);
/// The steps of a bound plan, in a line.
std::string rank_outline(const RankReportSubject& subject);

}  // namespace dsl::detail
