#include "api/executables.hpp"

#include <fmt/format.h>

#include <map>

#include "codegen/emit.hpp"
#include "dsl/errors.hpp"
#include "planner/pipeline.hpp"
#include "runtime/counters.hpp"
#include "support/locks.hpp"
#include "support/log.hpp"
#include "support/lru_cache.hpp"
#include "support/never_destroyed.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

// Each cache holds this many small plans.
constexpr std::size_t most_cached_schedules = 1024, most_cached_sizes = 256;

/// How many small plans take as much memory: about 40 KB each.
std::size_t weight_of(const CompiledSchedule& compiled) {
  const Schedule& schedule = compiled.schedule;
  return 1 + schedule.program.term_nodes.size() / 32 + schedule.steps.size() / 16;
}

/// For calls that repeat with the very same sizes.
auto& cached_executables() {
  return never_destroyed([] { return LruCache<std::string, std::shared_ptr<const Executable>>(); });
}

/// Calls that differ only in large sizes have one family. Each of its members holds for the sizes
/// that solve its equations, and there are seldom more than one.
using FamilyMembers = std::vector<std::shared_ptr<const CompiledSchedule>>;
constexpr std::size_t most_family_members = 8;

auto& cached_families() {
  return never_destroyed([] { return LruCache<std::string, FamilyMembers>(); });
}

template <class Cache, class Cached>
void remember(Cache& cache, std::size_t capacity, std::string_view key, const Cached& value,
              std::size_t weight) {
  const auto lock = hold(Lock::plans);
  cache.replace(key, value, weight);
  cache.trim_to(capacity);
}

template <class Cache>
auto find_in(Cache& cache, std::string_view key) {
  const auto lock = hold(Lock::plans);
  return cache.find(key);
}

Schedule new_schedule(const Capture& capture, Lowering lowering, bool rewrite) {
  Schedule schedule = plan_schedule(capture.program(), lowering, rewrite);
  ++counters.plans_built;
  log_line(fmt::format("planned {} steps for {} terms", schedule.steps.size(),
                       schedule.program.term_nodes.size()));
  return schedule;
}

CompiledSchedule with_kernels(Schedule schedule, const Backend& backend) {
  const Program& program = schedule.program;
  // Thousands of steps may share a few sources, each as long as its prelude.
  std::map<std::string, std::vector<std::size_t>> steps_by_source;
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    KernelSource source = emit_step(program.machine, schedule.steps[index], program.graph.patterns);
    if (!source.text.empty()) steps_by_source[std::move(source.text)].push_back(index);
  }
  std::vector<std::string> sources;
  sources.reserve(steps_by_source.size());
  for (const auto& [text, steps] : steps_by_source) sources.push_back(text);
  const std::vector<KernelPtr> loaded = backend.load(sources);
  std::vector<KernelPtr> kernels(schedule.steps.size());
  for (auto kernel = loaded.begin(); const auto& [text, steps] : steps_by_source) {
    for (const std::size_t step : steps) kernels[step] = *kernel;
    ++kernel;
  }
  return {std::move(schedule), std::move(kernels)};
}

CompiledSchedule new_compiled_schedule(const Capture& capture, const Options& options) {
  const Backend& backend = backend_for(capture.bindings().device);
  try {
    return with_kernels(new_schedule(capture, options.lowering, options.rewrite), backend);
  } catch (const CompileError& error) {
    if (options.lowering != Lowering::automatic) throw;
    const std::string_view message = error.what();
    warn_once(fmt::format("using built-in kernels, which are slower: {}",
                          message.substr(0, message.find(":\n"))));
    log_line(message);
  }
  Schedule schedule = new_schedule(capture, Lowering::library, options.rewrite);
  schedule.reason = "no working compiler";
  return with_kernels(std::move(schedule), backend);
}

struct SolvedMember {
  std::shared_ptr<const CompiledSchedule> member;
  SymbolValues values;
};

/// The first member of the family that holds for its sizes.
std::optional<SolvedMember> solution_among(const FamilyMembers& members,
                                           const Capture::Family& family) {
  for (const auto& member : members) {
    if (auto values = member->schedule.program.symbols->solve(family.sizes))
      return SolvedMember{member, std::move(*values)};
  }
  return {};
}

std::shared_ptr<const Executable> executable_of_family(const Capture& capture,
                                                       const Options& options) {
  const Capture::Family family = capture.family();
  FamilyMembers members = find_in(cached_families(), family.key);
  if (auto known = solution_among(members, family))
    return std::make_shared<const Executable>(known->member, std::move(known->values));

  const auto planned = std::make_shared<const CompiledSchedule>(
      with_stack_room(stack_for_planning, [&] { return new_compiled_schedule(capture, options); }));
  Symbols& symbols = *planned->schedule.program.symbols;
  symbols.seal();
  if (members.size() == most_family_members) members.erase(members.begin());
  members.push_back(planned);
  remember(cached_families(), most_cached_schedules, family.key, members,
           members.size() * weight_of(*planned));
  return std::make_shared<const Executable>(planned, symbols.own_values());
}

}  // namespace

std::shared_ptr<const Executable> executable_for(const Capture& capture, const Options& options) {
  if (auto cached = find_in(cached_executables(), capture.key())) return cached;
  auto executable = executable_of_family(capture, options);
  if (const std::size_t weight = weight_of(*executable->compiled); weight < most_cached_sizes / 2)
    remember(cached_executables(), most_cached_sizes, capture.key(), executable, weight);
  return executable;
}

Schedule schedule_for(const Capture& capture, const Options& options) {
  const Capture::Family family = capture.family();
  if (const auto known = solution_among(find_in(cached_families(), family.key), family))
    return with_values(known->member->schedule, known->values);
  // With no compiler, what `automatic` runs depends on which kernels the caches have.
  if (options.lowering == Lowering::automatic && !capture.machine().gpu() &&
      !backend_for(capture.bindings().device).has_compiler()) {
    return executable_for(capture, options)->schedule();
  }
  Schedule schedule = new_schedule(capture, options.lowering, options.rewrite);
  const SymbolValues values = schedule.program.symbols->own_values();
  return with_values(std::move(schedule), values);
}

}  // namespace dsl::detail
