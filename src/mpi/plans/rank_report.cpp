#include "mpi/plans/rank_report.hpp"

#include <fmt/format.h>

#include "api/binding.hpp"
#include "api/executables.hpp"
#include "graph/ops/iterative_solves.hpp"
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

void add_firings(std::span<const Firing> more, std::vector<Firing>& firings) {
  for (const Firing& firing : more) {
    const auto known = std::ranges::find(firings, firing.rule, &Firing::rule);
    known == firings.end() ? firings.push_back(firing) : void(known->count += firing.count);
  }
}

void append(const RankSteps& more, RankSteps& to) {
  to.steps.insert(to.steps.end(), more.steps.begin(), more.steps.end());
  to.origins.insert(to.origins.end(), more.origins.begin(), more.origins.end());
  add_firings(more.firings, to.firings);
  if (more.machine) to.machine = more.machine;
  to.has_generated_stage |= more.has_generated_stage;
  to.largest_arena = std::max(to.largest_arena, more.largest_arena);
}

RankSteps steps_of_stage(const RankReportSubject& subject, int stage, const ActionFacts& facts) {
  const std::vector<Output> assignments = subject.memory.assignments_of(stage);
  if (assignments.empty()) return {};
  const Options& options = subject.options;
  const Report report = report_on(assignments, options, subject.use, facts.stage, facts.profile);
  const Schedule schedule = facts.stage != nullptr
                                ? facts.stage->schedule()
                                : schedule_for(Capture(assignments, options, subject.use), options);
  RankSteps own{report.steps(),
                {},
                schedule.firings,
                schedule.program.machine,
                schedule.lowering == Lowering::jit};
  for (const StepPlan& step : schedule.steps) own.origins.push_back(step.origin);
  if (facts.stage == nullptr) own.largest_arena = static_cast<Index>(report.peak_bytes());
  return own;
}

/// The steps of a solve's own plans follow its step, which says when they run.
void append_phases(const ActionFacts& solve, RankSteps& to) {
  const std::size_t place = to.steps.size() - 1;
  for (const auto& [when, phase] : solve.phases) {
    const std::size_t first = to.steps.size() + 1;
    append(phase, to);
    if (const std::size_t last = to.steps.size(); last >= first) {
      to.steps[place].details.push_back(
          last == first ? fmt::format("runs step {} {}", first, when)
                        : fmt::format("runs steps {} to {} {}", first, last, when));
    }
  }
}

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

RankSteps steps_of(const RankReportSubject& subject) {
  RankSteps own;
  double unclaimed_seconds = 0;
  for (std::size_t place = 0; place < subject.actions.size(); ++place) {
    const Action& action = subject.actions[place];
    const ActionFacts& facts = subject.facts[place];
    if (action.kind == Action::Kind::compute) {
      append(steps_of_stage(subject, action.index, facts), own);
      continue;
    }
    std::optional<Step> step = joint_step(subject, action);
    unclaimed_seconds += facts.seconds;
    if (!step) continue;
    // A wait that follows no work of this rank's own is part of the step before it.
    if (action.kind == Action::Kind::finish_exchange && own.origins.back() == "MPI") {
      own.steps.back().seconds += std::exchange(unclaimed_seconds, 0);
      continue;
    }
    step->seconds = std::exchange(unclaimed_seconds, 0);
    step->details.insert(step->details.end(), facts.details.begin(), facts.details.end());
    own.steps.push_back(*std::move(step));
    own.origins.emplace_back(action.kind == Action::Kind::solve ? "built-in" : "MPI");
    append_phases(facts, own);
  }
  return own;
}

Report rank_report(const RankPlan& plan, RankSteps own, Index temporary_bytes, bool is_profiled) {
  const GlobalProgram& global = *plan.global;
  Schedule schedule = global.schedule;
  add_firings(own.firings, schedule.firings);
  if (own.machine) schedule.program.machine = *own.machine;
  if (own.has_generated_stage) schedule.lowering = Lowering::jit;
  const std::vector<PatternSize> sizes = global_sizes(global);
  ReportSubject whole{schedule, global.labels, sizes, {}, {}, {}};
  const Notation notation(schedule, whole.labels);
  Summary summary = summary_of(whole, notation);

  std::vector<double> seconds;
  for (std::size_t index = 0; index < own.steps.size(); ++index) {
    schedule.steps.emplace_back().origin = own.origins[index];
    summary.planned.flops += own.steps[index].flops;
    seconds.push_back(own.steps[index].seconds);
  }
  if (is_profiled) whole.seconds = seconds;
  summary.steps = std::move(own.steps);
  summary.peak_bytes = own.largest_arena + temporary_bytes;
  summary.planned.temporary_bytes = static_cast<double>(summary.peak_bytes);
  summary.rank = fmt::format("{} of {}", plan.ranks->rank(), plan.ranks->size());
  return rendered(whole, notation, std::move(summary));
}

}  // namespace dsl::detail
