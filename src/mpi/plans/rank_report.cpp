#include "mpi/plans/rank_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/binding.hpp"
#include "api/executables.hpp"
#include "graph/ops/iterative_solves.hpp"
#include "graph/units.hpp"
#include "planner/report/summary.hpp"

namespace dsl::detail {
namespace {

Index bytes_in(std::span<const Message> messages) {
  Index bytes = 0;
  for (const Message& message : messages) bytes += message.bytes;
  return bytes;
}

std::string messages_text(std::span<const Message> messages) {
  return fmt::format("{} bytes in {} message{}", bytes_in(messages), messages.size(),
                     messages.size() == 1 ? "" : "s");
}

Step exchange_step(const RankReportSubject& subject, int index) {
  const PlannedTransfer& transfer = subject.plan.program.transfers[index];
  const auto& exchange = std::get<HaloExchange>(transfer.form);
  const Messages messages = messages_of(subject.plan, subject.memory, index);
  Step step;
  step.name = exchange.is_reversed() ? "reverse halo exchange" : "halo exchange";
  step.why = exchange.is_reversed() ? "the terms for other ranks' rows go to their owners"
                                    : "only the rows that the pattern names travel";
  step.bytes = static_cast<double>(bytes_in(messages.sent) + bytes_in(messages.received));
  step.hoisted = {"halo"};
  // Which of its own rows the others want, only they know.
  const auto text = [&](std::span<const Message> of, bool is_for_others) {
    return is_for_others && !exchange.halo->is_linked() ? "what the others will ask for"
                                                        : messages_text(of);
  };
  step.details = {fmt::format("{}{}sends {}, and receives {}", transfer.subject,
                              transfer.subject.empty() ? "" : ": ",
                              text(messages.sent, !exchange.is_reversed()),
                              text(messages.received, exchange.is_reversed()))};
  return step;
}

Step all_reduce_step(const RankReportSubject& subject, int round) {
  const std::vector<PartialResult> partials = partials_of(subject.plan, subject.memory, round);
  const Index bytes = all_reduce_bytes(partials);
  Step step;
  step.name = "all-reduce";
  step.why = "the reductions that do not wait for each other share it";
  step.bytes = static_cast<double>(bytes);
  step.details = {fmt::format("{} bytes, for {} reduction{}", bytes, partials.size(),
                              partials.size() == 1 ? "" : "s")};
  return step;
}

/// Nothing for an action that is no step of its own.
std::optional<Step> joint_step(const RankReportSubject& subject, const Action& action) {
  const RankPlan& plan = subject.plan;
  if (action.kind == Action::Kind::start_exchange) return exchange_step(subject, action.index);
  if (action.kind == Action::Kind::finish_all_reduce) return all_reduce_step(subject, action.index);
  Step step;
  if (action.kind == Action::Kind::solve) {
    step.name =
        name_of(std::get<JointSolve>(plan.program.transfers[action.index].form).iteration.method);
    step.why = "the ranks iterate together";
    return step;
  }
  if (action.kind != Action::Kind::finish_exchange) return {};
  step.name = "wait";
  step.why = "the steps since the exchange began have needed nothing from it";
  return step;
}

/// The whole expression's schedule, and this rank's steps.
struct MergedSteps {
  explicit MergedSteps(const RankReportSubject& subject) : schedule(subject.plan.global->schedule) {
    for (std::size_t place = 0; place < subject.actions.size(); ++place) {
      const Action& action = subject.actions[place];
      const ActionFacts& facts = subject.facts[place];
      action.kind == Action::Kind::compute ? add_stage(subject, action.index, facts)
                                           : add_joint(subject, action, facts);
    }
  }

  void add_stage(const RankReportSubject& subject, int stage, const ActionFacts& facts) {
    const std::vector<Output> assignments = subject.memory.assignments_of(stage);
    if (assignments.empty()) return;
    const Options& options = subject.options;
    const Report report = report_on(assignments, options, subject.use, facts.stage, facts.profile);
    const Schedule own = facts.stage != nullptr
                             ? facts.stage->schedule()
                             : schedule_for(Capture(assignments, options, subject.use), options);
    for (const Firing& firing : own.firings) add_firing(firing);
    schedule.program.machine = own.program.machine;
    if (own.lowering == Lowering::jit) schedule.lowering = own.lowering;
    steps.insert(steps.end(), report.steps().begin(), report.steps().end());
    for (const StepPlan& step : own.steps) origins.push_back(step.origin);
    if (facts.stage == nullptr)
      largest_arena = std::max(largest_arena, static_cast<Index>(report.peak_bytes()));
  }

  void add_joint(const RankReportSubject& subject, const Action& action, const ActionFacts& facts) {
    std::optional<Step> step = joint_step(subject, action);
    unclaimed_seconds += facts.seconds;
    if (!step) return;
    // A wait that follows no work of this rank's own is part of the step before it.
    if (action.kind == Action::Kind::finish_exchange && origins.back() == "MPI") {
      steps.back().seconds += std::exchange(unclaimed_seconds, 0);
      return;
    }
    step->seconds = std::exchange(unclaimed_seconds, 0);
    step->details.insert(step->details.end(), facts.details.begin(), facts.details.end());
    steps.push_back(*std::move(step));
    origins.emplace_back(action.kind == Action::Kind::solve ? "built-in" : "MPI");
  }

  void add_firing(const Firing& firing) {
    const auto known = std::ranges::find(schedule.firings, firing.rule, &Firing::rule);
    if (known == schedule.firings.end()) return schedule.firings.push_back(firing);
    known->count += firing.count;
  }

  Schedule schedule;
  std::vector<Step> steps;
  std::vector<std::string_view> origins;
  Index largest_arena = 0;  ///< of the stages that are not bound
  double unclaimed_seconds = 0;
};

std::vector<PatternSize> global_sizes(const GlobalProgram& global) {
  const PatternTable& table = global.schedule.program.graph.patterns;
  std::vector<std::optional<PatternSize>> known(table.size());
  for (std::size_t slot = 0; slot < global.patterns.size(); ++slot) {
    const auto& [distributed, whole] = global.patterns[slot];
    known[slot] =
        whole ? whole->size() : PatternSize{distributed->global_entries().value_or(0), {}, {}};
  }
  return estimated_sizes(table, known);
}

}  // namespace

Report rank_report(const RankReportSubject& subject) {
  const GlobalProgram& global = *subject.plan.global;
  MergedSteps merged(subject);
  const std::vector<PatternSize> sizes = global_sizes(global);
  ReportSubject whole{merged.schedule, global.labels, sizes, {}, {}, {}};
  const Notation notation(merged.schedule, whole.labels);
  Summary summary = summary_of(whole, notation);

  std::vector<double> seconds;
  for (std::size_t index = 0; index < merged.steps.size(); ++index) {
    merged.schedule.steps.emplace_back().origin = merged.origins[index];
    summary.planned.flops += merged.steps[index].flops;
    seconds.push_back(merged.steps[index].seconds);
  }
  if (subject.is_profiled) whole.seconds = seconds;
  summary.steps = std::move(merged.steps);
  summary.peak_bytes = merged.largest_arena + subject.temporary_bytes;
  summary.planned.temporary_bytes = static_cast<double>(summary.peak_bytes);
  summary.rank = fmt::format("{} of {}", subject.plan.ranks->rank(), subject.plan.ranks->size());
  return rendered(whole, notation, std::move(summary));
}

std::string rank_outline(const RankReportSubject& subject) {
  std::vector<std::string> names;
  for (std::size_t place = 0; place < subject.actions.size(); ++place) {
    if (const BoundPlan* stage = subject.facts[place].stage) {
      for (const StepPlan& step : stage->procedure().steps) names.push_back(step.name);
    } else if (const std::optional<Step> step = joint_step(subject, subject.actions[place])) {
      names.push_back(step->details.empty()
                          ? step->name
                          : fmt::format("{} ({})", step->name, bytes_text(step->bytes)));
    }
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace dsl::detail
