// What all parts of the emulator share, behind one lock.
#pragma once

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "emulator/emulator.hpp"

namespace sparsefuse_test::emulator {

enum class AsynchronousFault { none, armed, pending, surfaced };

/// An allocation or a module, which work needs until it is done.
using Resource = std::uint64_t;

struct State {
  std::mutex mutex;
  Machine machine;
  ThreadOrder order = ThreadOrder::forward;
  /// Since the order was set. It seeds the shuffle.
  std::uint64_t launches = 0;
  bool barrier_seen = false;
  StreamOrder stream_order = StreamOrder::latest;
  std::minstd_rand draws;  // NOLINT(cert-msc32-c, cert-msc51-cpp): runs must repeat

  const char* current_call = "";
  bool call_fails = false;
  std::vector<Resource> noted_uses;
  /// While queued work runs.
  std::optional<int> working_device;
  /// What the next wait answers.
  CUresult failed_work = CUDA_SUCCESS;

  bool watches_calls = true;
  std::vector<const char*> calls;
  std::size_t call_count = 0;
  std::optional<std::size_t> call_to_fail;
  std::string failed_call;
  AsynchronousFault fault = AsynchronousFault::none;
  std::size_t allocation_count = 0;
  std::set<std::size_t> refused_allocations;
  bool understates_solver_workspaces = false;
  bool reverses_transposed_rows = false;
  bool upper_cholesky_seen = false;
  std::vector<SpgemmMisbehaviour> spgemm_misbehaviours;
  std::vector<CompletedSpgemm> completed_spgemms;
  CudssFault cudss_fault = CudssFault::none;
  std::size_t event_wait_count = 0;
  std::set<std::size_t> ignored_event_waits;
  GraphFault graph_fault = GraphFault::none;
  Traffic traffic;
  Live live;
  Reusable reusable;
  std::vector<std::string> violations;
};

/// The one object of its type. It outlives the static destructors, which may still free things.
template <class T>
T& immortal() {
  static T* const object = new T;
  return *object;
}

inline State& state() { return immortal<State>(); }

/// The lock is then held by this thread.
inline thread_local bool is_in_callback = false;

/// Ends a doubled call with an error that is not the caller's fault, or is already recorded.
struct Refusal : std::exception {
  explicit Refusal(CUresult status) : driver_status(status) {}

  CUresult driver_status;
};

/// Ends a doubled call, which records the message and returns an error.
struct Violation : std::runtime_error {
  explicit Violation(const std::string& message, CUresult status = CUDA_ERROR_INVALID_VALUE)
      : std::runtime_error(message), driver_status(status) {}

  CUresult driver_status;
};

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> otherwise, Arguments&&... arguments) {
  if (!holds) throw Violation(fmt::format(otherwise, std::forward<Arguments>(arguments)...));
}

/// The live objects behind one type of opaque handle.
template <class Handle, class Object>
class Registry {
 public:
  /// No handle is given out twice, so a stale one is always noticed.
  Handle add(Object object) {
    const auto handle = std::bit_cast<Handle>(last_ += 16);
    adopt(handle, std::move(object));
    return handle;
  }

  void adopt(Handle handle, Object object) { objects_.emplace(handle, std::move(object)); }

  Object& at(Handle handle, const char* what) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      throw Violation(fmt::format("{} is not live", what), CUDA_ERROR_INVALID_HANDLE);
    }
    return found->second;
  }

  void remove(Handle handle, const char* what) {
    at(handle, what);
    objects_.erase(handle);
  }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::uintptr_t last_ = 0x1000;
  std::map<Handle, Object> objects_;
};

}  // namespace sparsefuse_test::emulator
