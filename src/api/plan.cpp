// `eval`, `run`, `compile`, `assign` and `explain`.
#include "dsl/plan.hpp"

#include <fmt/format.h>

#include "api/binding.hpp"
#include "api/compiled_plan.hpp"
#include "api/executables.hpp"
#include "api/gradients/history_recorder.hpp"
#include "api/indices.hpp"
#include "api/overlap.hpp"
#include "api/ranks.hpp"
#include "api/tensors/tensors.hpp"
#include "codegen/emit.hpp"
#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"
#include "planner/pipeline.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_builder.hpp"
#include "runtime/plans/replayed_plan.hpp"
#include "support/stack_room.hpp"

namespace dsl {
namespace detail {
namespace {

void check_runs_here(const Options& options) {
  if (!options.target.empty()) {
    throw Error(fmt::format(
        "the target '{}' is for explain only: a plan runs where its operands are", options.target));
  }
}

/// `bind(capture)` builds patterns, and is tried again if one needs wider indices than was hoped.
template <class Bind>
auto with_wide_enough_indices(std::span<const Output> outputs, const Options& options, Use use,
                              const Bind& bind) {
  try {
    return bind(Capture(outputs, options, use));
  } catch (const IndicesTooNarrow&) {
    return bind(Capture(outputs, options, use, Widths::safe));
  }
}

Report report_on(const Schedule& schedule, const Capture& capture, const BoundPlan* bound = nullptr,
                 std::vector<std::vector<std::string>> details = {}, const Profile& profile = {}) {
  const std::span<const PatternPtr> built =
      bound != nullptr ? bound->patterns() : std::span<const PatternPtr>();
  const PatternTable& table = schedule.program.graph.patterns;
  const ShortList<PatternPtr>& inputs = capture.bindings().patterns;
  std::vector<std::optional<PatternSize>> known(table.size());
  for (std::size_t id = 0; id < known.size(); ++id) {
    if (id < inputs.size()) known[id] = inputs[id]->size();
    if (id < built.size() && built[id]) known[id] = built[id]->size();
  }
  const Machine& machine = schedule.program.machine;
  std::vector<KernelSource> sources;
  sources.reserve(schedule.steps.size());
  for (const StepPlan& step : schedule.steps) sources.push_back(emit_step(machine, step, table));
  const std::vector<KernelResources> resources = machine.gpu()
                                                     ? gpu_resources(sources, machine.architecture)
                                                     : std::vector<KernelResources>(sources.size());
  const std::vector<PatternSize> sizes = estimated_sizes(table, known);
  ReportSubject subject{schedule,       capture.labels(schedule.program), sizes, sources, resources,
                        profile.seconds};
  if (bound != nullptr) subject.step_workspace = bound->workspace_bytes();
  subject.details = std::move(details);
  subject.transfers = profile.transfers;
  return make_report(subject);
}

PatternPtr built_pattern(const TermPtr& term) {
  return with_wide_enough_indices(
      std::array{Output{term, nullptr}}, {}, Use::once, [](const Capture& capture) {
        Program program = capture.program();
        PatternId pattern = program.written[program.outputs.front()].pattern;
        // Planning orders a chain of products, and with it their patterns.
        if (program.graph.patterns.stats(pattern).has_product) {
          Schedule schedule = plan_schedule(std::move(program), Lowering::library, true);
          program = std::move(schedule.program);
          pattern = program.graph[schedule.desugared.front()].pattern;
        }
        program.graph.patterns.substitute(program.symbols->own_values());
        std::vector<bool> wanted(program.graph.patterns.size());
        wanted[pattern] = true;
        const ShortList<PatternPtr>& inputs = capture.bindings().patterns;
        return build_patterns(program.graph.patterns, wanted, {inputs.data(), inputs.size()},
                              MemoryLimit(), {&queue_for(capture.bindings().device)})[pattern];
      });
}

}  // namespace

BoundPlan bound_plan(std::span<const Output> outputs, const Options& options, Use use,
                     ArenaLender* lender) {
  return with_wide_enough_indices(outputs, options, use, [&](const Capture& capture) {
    return BoundPlan(executable_for(capture, options), capture.bindings(),
                     queue_for(capture.bindings().device), MemoryLimit(options.memory_limit),
                     lender);
  });
}

Report report_on(std::span<const Output> outputs, const Options& options, Use use,
                 const BoundPlan* bound, const Profile& profile) {
  return with_stack_room(stack_for_planning, [&] {
    const Capture capture(outputs, options, use);
    if (bound == nullptr) return report_on(schedule_for(capture, options), capture);
    return report_on(bound->schedule(), capture, bound, bound->details(), profile);
  });
}

namespace {

class LocalPlan final : public CompiledPlan {
 public:
  LocalPlan(const Options& options, std::vector<Output> assignments)
      : CompiledPlan(std::move(assignments)),
        options_(options),
        bound_(bound_plan(outputs, options, Use::repeatedly)),
        replayed_(bound_) {}

  void run(const std::shared_ptr<CompiledPlan>& self) override { replayed_.run(self); }
  Report explain() const override { return report({}); }
  void run_profiled() override { bound_.run(&(profile_ = {})); }
  Report profile() const override { return report(profile_); }

  std::optional<Index> loop_on_device(const Term& go, Index most) override {
    if (&queue_for(go.array.device) != &bound_.queue() || is_reordered_view(go)) return {};
    return replayed_.run_while(go.array.data, go.type.dtype, most);
  }

 private:
  Report report(const Profile& profile) const {
    return with_stack_room(stack_for_planning, [&] {
      return report_on(bound_.schedule(), Capture(outputs, options_, Use::repeatedly), &bound_,
                       replayed_.details(), profile);
    });
  }

  Options options_;
  BoundPlan bound_;
  ReplayedPlan replayed_;
  Profile profile_;
};

class SharedPlan final : public CompiledPlan {
 public:
  SharedPlan(const Ranks& ranks, const Options& options, std::vector<Output> assignments)
      : CompiledPlan(std::move(assignments)),
        plan_(ranks.bind(outputs, options, Use::repeatedly)) {}

  void run(const std::shared_ptr<CompiledPlan>& /*self*/) override { plan_->run(); }
  Report explain() const override { return plan_->report(false); }
  void run_profiled() override { plan_->run(true); }
  Report profile() const override { return plan_->report(true); }

 private:
  std::unique_ptr<DistributedPlan> plan_;
};

/// A check on the way to running the outputs, which fails on all their ranks if it does on one.
template <class Check>
void check_for_all_ranks(std::span<const Output> outputs, const Check& check) {
  try {
    check();
  } catch (...) {
    if (const Ranks* ranks = ranks_of(outputs)) ranks->fail(std::current_exception());
    throw;
  }
}

void check_distributions_match(const Term& target, const Term& value) {
  const auto fits = [](const Partitioning* to, const Partitioning* from) {
    return from == nullptr || (to != nullptr && *to == *from);
  };
  if (fits(target.distribution.rows, value.distribution.rows) &&
      fits(target.distribution.cols, value.distribution.cols))
    return;
  throw ShapeError(fmt::format(
      "assign: {} is distributed, and {} is not{}", name_or(value, "the value"),
      name_or(target, "the target"),
      target.array.shard ? " distributed in the same way" : "; distribute it, or use all_gather"));
}

}  // namespace

void check_assignment(const Term& target, const Type& to, const Term& value) {
  const Type& from = value.type;
  if (to.shape != from.shape) {
    throw ShapeError(
        fmt::format("assign: {} is {} and {} is {}; the shapes must be equal",
                    name_or(target, "the target"), shape_text(to.shape, is_batch(to.kind)),
                    name_or(value, "the value"), shape_text(from.shape, is_batch(from.kind))));
  }
  check_distributions_match(target, value);
  // What one rank's memory is like is checked when all of them bind the plan.
  if (target.array.shard) return;
  check_writable(target);
  if (overlaps_itself(target)) {
    throw Error(fmt::format("assign: {} has strides that make its elements overlap",
                            name_or(target, "the target")));
  }
}

Output checked_assignment(TermPtr target, TermPtr value) {
  check_assignment(*target, target->type, *value);
  return {std::move(value), std::move(target)};
}

void evaluate_outputs(const Options& options, std::span<const Output> outputs,
                      std::span<TermPtr> results) {
  check_for_all_ranks(outputs, [&] { check_runs_here(options); });
  with_stack_room(stack_for_running, [&] {
    if (const Ranks* ranks = ranks_of(outputs)) {
      const std::unique_ptr<DistributedPlan> plan = ranks->bind(outputs, options, Use::once);
      plan->run();
      for (std::size_t index = 0; index < results.size(); ++index)
        results[index] = plan->result(index);
      return;
    }
    BoundPlan plan = bound_plan(outputs, options, Use::once);
    plan.run();
    for (std::size_t index = 0; index < results.size(); ++index) {
      results[index] = make_tensor(outputs[index].value->type, plan.take_result(index));
    }
  });
  HistoryRecorder(outputs).record(results);
}

TermPtr evaluate(const TermPtr& term) {
  TermPtr result;
  evaluate_outputs({}, std::array{Output{term, nullptr}}, {&result, 1});
  return result;
}

void write_in_place(const TermPtr& target, const TermPtr& value) {
  const std::array outputs{Output{value, target}};
  check_for_all_ranks(outputs, [&] { check_assignment(*target, target->type, *value); });
  evaluate_outputs({}, outputs, {});
}

Index entry_count(const TermPtr& term) {
  if (is_reordered_view(*term)) return entry_count(term->operands.front());
  if (term->array.shard) return term->array.shard->entries;
  return pattern_of(term)->entries();
}

PatternPtr pattern_of(const TermPtr& term) {
  if (term->array.pattern) return term->array.pattern;
  check_not_distributed("reading a pattern", *term);
  return with_stack_room(stack_for_planning, [&] { return built_pattern(term); });
}

Report explain_outputs(const Options& options, std::span<const Output> outputs) {
  const bool assigns =
      std::ranges::any_of(outputs, [](const Output& of) { return of.target != nullptr; });
  const Use use = assigns ? Use::repeatedly : Use::once;
  if (const Ranks* ranks = ranks_of(outputs)) return ranks->explain(outputs, options, use);
  return report_on(outputs, options, use);
}

}  // namespace detail

Plan::Plan() : Plan(compile({}, {})) {}

void Plan::run() const {
  compiled_->run_by([&] { compiled_->run(compiled_); });
}

Index Plan::run_while_set(const detail::Term& go, Index most) const {
  if (most < 0) throw Error(fmt::format("run_while: the most runs is {}, which is negative", most));
  const std::optional<Index> looped = detail::with_stack_room(
      detail::stack_for_running, [&] { return compiled_->loop_on_device(go, most); });
  if (looped) {
    // Each run can pass a tensor's sources on to one more target.
    for (Index run = 0; run < std::min(*looped, std::ssize(compiled_->outputs) + 1); ++run)
      compiled_->histories.record();
    return *looped;
  }
  Index runs = 0;
  for (; runs < most && detail::scalar_value(go) != 0; ++runs) run();
  return runs;
}

Report Plan::explain() const { return compiled_->explain(); }

Report Plan::profile() const {
  compiled_->run_by([&] { compiled_->run_profiled(); });
  return compiled_->profile();
}

Plan compile(const Options& options, const std::vector<Assignment>& assignments) {
  using namespace detail;
  const auto compiled = with_stack_room(stack_for_running, [&]() -> std::shared_ptr<CompiledPlan> {
    std::vector<Output> outputs = outputs_for(assignments);
    check_for_all_ranks(outputs, [&] { check_runs_here(options); });
    if (const Ranks* ranks = ranks_of(outputs))
      return std::make_shared<SharedPlan>(*ranks, options, std::move(outputs));
    return std::make_shared<LocalPlan>(options, std::move(outputs));
  });
  compiled->histories.reserve();
  return Internals::make<Plan>(compiled);
}

void detail::run_assignments(const Options& options, const std::vector<Assignment>& assignments) {
  evaluate_outputs(options, outputs_for(assignments), {});
}

}  // namespace dsl
