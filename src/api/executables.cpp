#include "api/executables.hpp"

#include <fmt/format.h>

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

/// The cache holds this many small plans.
constexpr std::size_t most_cached_plans = 1024;

/// How many small plans take as much memory: about 40 KB each.
std::size_t weight_of(const Executable& executable) {
  const Schedule& schedule = executable.schedule;
  return 1 + schedule.program.term_nodes.size() / 32 + schedule.steps.size() / 16;
}

auto& cached_plans() {
  return never_destroyed([] { return LruCache<std::string, std::shared_ptr<const Executable>>(); });
}

/// Calls that differ only in large sizes have one family. Each of its members holds for the sizes
/// that solve its equations, and there are seldom more than one.
using FamilyMembers = std::vector<std::shared_ptr<const Executable>>;
constexpr std::size_t most_family_members = 4;

auto& cached_families() {
  return never_destroyed([] { return LruCache<std::string, FamilyMembers>(); });
}

template <class Cache, class Cached>
void remember(Cache& cache, std::string_view key, const Cached& value, std::size_t weight) {
  const auto lock = hold(Lock::plans);
  cache.replace(key, value, weight);
  cache.trim_to(most_cached_plans);
}

std::shared_ptr<const Executable> find_cached(const Capture& capture) {
  const auto lock = hold(Lock::plans);
  return cached_plans().find(capture.key());
}

Schedule new_schedule(const Capture& capture, Lowering lowering, bool rewrite) {
  Schedule schedule = plan_schedule(capture.program(), lowering, rewrite);
  ++counters.plans_built;
  log_line(fmt::format("planned {} steps for {} terms", schedule.steps.size(),
                       schedule.program.term_nodes.size()));
  return schedule;
}

Executable with_kernels(Schedule schedule, const Backend& backend) {
  const Program& program = schedule.program;
  std::vector<std::string> sources;
  std::vector<std::size_t> compiled_steps;
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    KernelSource source = emit_step(program.machine, schedule.steps[index], program.graph.patterns);
    if (source.text.empty()) continue;
    sources.push_back(std::move(source.text));
    compiled_steps.push_back(index);
  }
  const std::vector<KernelPtr> loaded = backend.load(sources);
  std::vector<KernelPtr> kernels(schedule.steps.size());
  for (std::size_t place = 0; place < loaded.size(); ++place)
    kernels[compiled_steps[place]] = loaded[place];
  return {std::move(schedule), std::move(kernels)};
}

Executable new_executable(const Capture& capture, const Options& options) {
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

/// From a member of the call's family, which is planned first if none holds for these sizes.
Executable executable_of_family(const Capture& capture, const Options& options) {
  const Capture::Family family = capture.family();
  if (family.sizes.empty()) return new_executable(capture, options);

  FamilyMembers members = [&] {
    const auto lock = hold(Lock::plans);
    return cached_families().find(family.key);
  }();
  for (const auto& member : members) {
    if (const auto values = member->schedule.program.symbols->solve(family.sizes))
      return {with_values(member->schedule, *values), member->kernels};
  }

  const auto planned = std::make_shared<const Executable>(new_executable(capture, options));
  Symbols& symbols = *planned->schedule.program.symbols;
  symbols.seal();
  if (members.size() == most_family_members) members.erase(members.begin());
  members.push_back(planned);
  remember(cached_families(), family.key, members, members.size() * weight_of(*planned));
  return {with_values(planned->schedule, symbols.own_values()), planned->kernels};
}

}  // namespace

std::shared_ptr<const Executable> executable_for(const Capture& capture, const Options& options) {
  if (auto cached = find_cached(capture)) return cached;
  auto executable = std::make_shared<const Executable>(
      with_stack_room(stack_for_planning, [&] { return executable_of_family(capture, options); }));
  remember(cached_plans(), capture.key(), executable, weight_of(*executable));
  return executable;
}

std::shared_ptr<const Schedule> schedule_for(const Capture& capture, const Options& options) {
  std::shared_ptr<const Executable> executable = find_cached(capture);
  // With no compiler, what `automatic` runs depends on which kernels the caches have.
  if (!executable && options.lowering == Lowering::automatic && !capture.machine().gpu() &&
      !backend_for(capture.bindings().device).has_compiler()) {
    executable = executable_for(capture, options);
  }
  if (executable) return {executable, &executable->schedule};
  Schedule schedule = new_schedule(capture, options.lowering, options.rewrite);
  const SymbolValues values = schedule.program.symbols->own_values();
  return std::make_shared<const Schedule>(with_values(std::move(schedule), values));
}

}  // namespace dsl::detail
