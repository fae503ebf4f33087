#include "emulator/emulator.hpp"

#include <algorithm>
#include <array>

#include "emulator/address_sanitizer.hpp"
#include "emulator/exports.hpp"
#include "emulator/host_module.hpp"
#include "emulator/schedule.hpp"

namespace sparsefuse_test::emulator {
namespace {

using dsl::detail::cuda_api::installed_libraries;
using dsl::detail::cuda_api::Library;

constexpr std::size_t most_logged_calls = 1'000'000;

template <class Action>
auto with_state(Action action) {
  const std::lock_guard lock(state().mutex);
  return action(state());
}

class DoubledLibraries : public dsl::detail::cuda_api::SymbolSource {
 public:
  DoubledLibraries() {
    Exports& driver = exports_.at(static_cast<std::size_t>(Library::driver));
    for (const auto part : {stream_exports, event_exports, capture_exports, graph_exports,
                            graph_launch_exports, memory_exports, copy_exports, module_exports})
      driver.merge(part());
    driver.merge(peer_exports());
    exports_.at(static_cast<std::size_t>(Library::cusparse)).merge(spgemm_exports());
    exports_.at(static_cast<std::size_t>(Library::cusparse)).merge(spsm_exports());
    exports_.at(static_cast<std::size_t>(Library::cusparse)).merge(csr2csc_exports());
    exports_.at(static_cast<std::size_t>(Library::cublas)).merge(cublas_factorization_exports());
    remember_host_environment();
  }

  std::string open(Library library) override {
    const Machine machine = with_state([](const State& now) { return now.machine; });
    const std::array present{machine.driver_installed, machine.has_nvrtc,    machine.has_cusparse,
                             machine.has_cublas,       machine.has_cusolver, machine.has_cudss,
                             machine.has_nccl};
    const std::array files{"libcuda.so.1",    "libnvrtc.so.13",    "libcusparse.so.12",
                           "libcublas.so.13", "libcusolver.so.12", "libcudss.so.1",
                           "libnccl.so.2"};
    const auto place = static_cast<std::size_t>(library);
    if (!present.at(place)) {
      return fmt::format("{}: cannot open shared object file: No such file or directory",
                         files.at(place));
    }
    const bool forwards = library == Library::nvrtc || library == Library::cusparse;
    return forwards ? installed_libraries().open(library) : "";
  }

  void* find(Library library, const char* symbol) override {
    const Exports& exports = exports_.at(static_cast<std::size_t>(library));
    const auto found = exports.find(symbol);
    return found == exports.end() ? nullptr : found->second;
  }

  std::string identity(Library library) override {
    if (library != Library::nvrtc) return "emulated";
    return (address_sanitized() ? "unoptimized, emulated over " : "emulated over ") +
           installed_libraries().identity(library);
  }

  void provide(Library library, Exports exports) {
    exports_.at(static_cast<std::size_t>(library)) = std::move(exports);
  }

 private:
  std::array<Exports, 7> exports_{context_exports(), nvrtc_exports(),    cusparse_exports(),
                                  cublas_exports(),  cusolver_exports(), cudss_exports(),
                                  Exports()};
};

Verdict verdict_on(const char* name) {
  State& now = state();
  if (!now.watches_calls) return Verdict::proceed;
  if (now.calls.size() < most_logged_calls) now.calls.push_back(name);
  if (now.call_count++ == now.call_to_fail) {
    now.failed_call = name;
    return Verdict::injected_failure;
  }
  const std::string_view call = name;
  const bool waits = call.ends_with("Synchronize");
  if (now.fault == AsynchronousFault::pending && waits) {
    now.fault = AsynchronousFault::surfaced;
    finish_pending_work();
  }
  const bool spared = call.starts_with("nvrtc") || (call.starts_with("cuCtx") && !waits) ||
                      call == "cuThreadExchangeStreamCaptureMode";
  return now.fault == AsynchronousFault::surfaced && !spared ? Verdict::device_fault
                                                             : Verdict::proceed;
}

}  // namespace

Verdict admit(const char* name) {
  State& now = state();
  now.current_call = name;
  now.noted_uses.clear();
  const Verdict verdict = verdict_on(name);
  now.call_fails = verdict != Verdict::proceed;
  return verdict;
}

CUresult report_current_exception(const char* name) {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal.driver_status;
  } catch (const std::exception& error) {
    state().violations.push_back(std::string(name) + ": " + error.what());
    const auto* violation = dynamic_cast<const Violation*>(&error);
    return violation ? violation->driver_status : CUDA_ERROR_UNKNOWN;
  }
}

bool releases(std::string_view name) {
  return std::ranges::any_of(
      std::array{"Abort", "GroupEnd", "Destroy", "destroy", "Free", "Unload", "Release", "Pop",
                 "Synchronize", "EndCapture"},
      [&](const char* word) { return name.find(word) != std::string_view::npos; });
}

dsl::detail::cuda_api::SymbolSource& symbols() { return immortal<DoubledLibraries>(); }

void provide_nccl(Exports exports) {
  immortal<DoubledLibraries>().provide(Library::nccl, std::move(exports));
}

void install() { dsl::detail::cuda_api::use_symbol_source(symbols()); }

void set_thread_order(ThreadOrder order) {
  with_state([&](State& now) {
    finish_pending_work();
    now.order = order;
    now.launches = 0;
  });
}

ThreadOrder thread_order() {
  return with_state([](const State& now) { return now.order; });
}

bool take_barrier_seen() {
  return with_state([](State& now) { return std::exchange(now.barrier_seen, false); });
}

void set_stream_order(StreamOrder order, std::uint64_t seed) {
  with_state([&](State& now) {
    now.stream_order = order;
    now.draws.seed(seed + 1);
  });
}

void finish_all_work() {
  with_state([](State&) { finish_pending_work(); });
}

void set_machine(Machine machine) {
  with_state([&](State& now) { now.machine = machine; });
}

std::vector<std::string> calls() {
  return with_state([](const State& now) {
    return std::vector<std::string>(now.calls.begin(), now.calls.end());
  });
}

void clear_calls() {
  with_state([](State& now) {
    now.calls.clear();
    now.call_count = 0;
    now.traffic = {};
    now.call_to_fail.reset();
    now.failed_call.clear();
    now.fault = AsynchronousFault::none;
    now.allocation_count = 0;
    now.refused_allocations.clear();
    now.understates_solver_workspaces = false;
    now.reverses_transposed_rows = false;
    now.upper_cholesky_seen = false;
    now.spgemm_misbehaviours.clear();
    now.completed_spgemms.clear();
    now.cudss_fault = CudssFault::none;
    now.failed_work = CUDA_SUCCESS;
    now.event_wait_count = 0;
    now.ignored_event_waits.clear();
    now.graph_fault = GraphFault::none;
  });
}

void fail_call(std::size_t index) {
  with_state([&](State& now) { now.call_to_fail = index; });
}

void watch_calls(bool watches) {
  with_state([&](State& now) { now.watches_calls = watches; });
}

std::string failed_call() {
  return with_state([](const State& now) { return now.failed_call; });
}

void fail_next_launch_asynchronously() {
  with_state([](State& now) { now.fault = AsynchronousFault::armed; });
}

void refuse_allocation(std::size_t index) {
  with_state([&](State& now) { now.refused_allocations.insert(index); });
}

void ignore_event_wait(std::size_t index) {
  with_state([&](State& now) { now.ignored_event_waits.insert(index); });
}

void understate_solver_workspaces() {
  with_state([](State& now) { now.understates_solver_workspaces = true; });
}

void reverse_transposed_rows() {
  with_state([](State& now) { now.reverses_transposed_rows = true; });
}

void misbehave(const SpgemmMisbehaviour& misbehaviour) {
  with_state([&](State& now) { now.spgemm_misbehaviours.push_back(misbehaviour); });
}

void misbehave(CudssFault fault) {
  with_state([&](State& now) { now.cudss_fault = fault; });
}

void misbehave(GraphFault fault) {
  with_state([&](State& now) { now.graph_fault = fault; });
}

std::vector<CompletedSpgemm> completed_spgemms() {
  return with_state([](const State& now) { return now.completed_spgemms; });
}

Traffic& Traffic::operator+=(const Traffic& more) {
  bytes_to_device += more.bytes_to_device;
  bytes_to_host += more.bytes_to_host;
  waits += more.waits;
  launches += more.launches;
  return *this;
}

bool upper_cholesky_seen() {
  return with_state([](const State& now) { return now.upper_cholesky_seen; });
}

Traffic traffic() {
  return with_state([](const State& now) { return now.traffic; });
}

Live live() {
  return with_state([](const State& now) { return now.live; });
}

Reusable reusable() {
  return with_state([](const State& now) { return now.reusable; });
}

std::vector<std::string> take_violations() {
  return with_state([](State& now) { return std::exchange(now.violations, {}); });
}

}  // namespace sparsefuse_test::emulator
