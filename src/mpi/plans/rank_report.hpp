// The report on a distributed plan: the whole expression, and this rank's steps.
#pragma once

#include "mpi/plans/actions.hpp"
#include "runtime/plans/bound_plan.hpp"

namespace dsl::detail {

/// This rank's steps in a plan, and what the local planner did to find them.
struct RankSteps {
  std::vector<Step> steps;
  std::vector<std::string_view> origins;  ///< of each step
  std::vector<Firing> firings;
  std::optional<Machine> machine;
  bool has_generated_stage = false;
  Index largest_arena = 0;  ///< of the stages that are not bound
};

/// What is known of an action besides its plan.
struct ActionFacts {
  const BoundPlan* stage = nullptr;
  Profile profile = {};  ///< of a stage
  double seconds = 0;    ///< of any other action
  std::vector<std::string> details = {};
  /// Of a solve: when each of its own plans runs, and its steps.
  std::vector<std::pair<std::string_view, RankSteps>> phases = {};
};

struct RankReportSubject {
  const RankPlan& plan;
  const StageMemory& memory;
  const Options& options;
  Use use;
  std::span<const Action> actions;
  std::span<const ActionFacts> facts;  ///< for each action
};

RankSteps steps_of(const RankReportSubject& subject);

/// `temporary_bytes` are of all that a bound plan holds but its results, or else of its buffers.
Report rank_report(const RankPlan& plan, RankSteps own, Index temporary_bytes, bool is_profiled);

}  // namespace dsl::detail
