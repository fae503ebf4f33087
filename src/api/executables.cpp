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

/// The cache holds this many small plans. A large one counts once for each `key_bytes_per_plan`.
constexpr std::size_t most_cached_plans = 1024;
constexpr std::size_t key_bytes_per_plan = 2048;

auto& cached_plans() {
  return never_destroyed([] { return LruCache<std::string, std::shared_ptr<const Executable>>(); });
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

}  // namespace

std::shared_ptr<const Executable> executable_for(const Capture& capture, const Options& options) {
  if (auto cached = find_cached(capture)) return cached;
  auto executable = std::make_shared<const Executable>(
      with_stack_room(stack_for_planning, [&] { return new_executable(capture, options); }));
  const auto lock = hold(Lock::plans);
  cached_plans().insert(capture.key(), executable, 1 + capture.key().size() / key_bytes_per_plan);
  cached_plans().trim_to(most_cached_plans);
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
  return std::make_shared<const Schedule>(new_schedule(capture, options.lowering, options.rewrite));
}

}  // namespace dsl::detail
