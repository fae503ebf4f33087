// The work that devices have been given. It stays pending until the host has waited for it, even if
// it has run, and it runs in any order that its dependencies allow.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "emulator/contexts.hpp"
#include "emulator/state.hpp"

namespace sparsefuse_test::emulator {

enum class WorkKind { marker, kernel, transfer, host_function, routine, graph };
enum class Capturable { anywhere, outside_conditionals, never };

struct Work {
  WorkKind kind = WorkKind::marker;
  std::function<void()> run = [] {};
  Capturable capturable = Capturable::anywhere;
  Traffic traffic = {};
  const char* call = state().current_call;
  int device = current_device();
  /// Whatever the call's checks have looked at.
  std::vector<Resource> uses = state().noted_uses;
  /// For work that needs other processes: does what it can, and says whether `run` would not block.
  std::function<bool()> advance = nullptr;
};

/// Runs it here and now, on its device. Throws a `Violation`.
void perform(const Work& work);
/// Runs the program's own function, which may make no CUDA call.
void call_back(CUhostFn function, void* argument);

/// Visits each item once, after those that `before` lists for it, in the `StreamOrder`.
void visit_in_order(const std::vector<std::vector<std::size_t>>& before,
                    const std::function<void(std::size_t)>& visit);

/// Names a piece of work. No work has the ticket 0.
using Ticket = std::uint64_t;
using Tickets = std::vector<Ticket>;

/// `blocking` says whether the legacy stream waits for it.
Ticket enqueue(Work work, Tickets after, bool blocking);
bool is_pending(Ticket ticket);
Tickets pending_on(int device, bool blocking_only);

/// Runs the work and what it depends on, without the host's knowing.
void run_unseen(const Tickets& goals);
/// Throws a `Refusal` if any work has failed since the last wait.
void wait_for(const Tickets& goals);
/// As `wait_for`, once the same work has been polled a few times.
bool poll(Ticket goal);
void finish_pending_work();

Resource new_resource();
/// The work that the current call makes will need it.
void note_use(Resource resource);
void require_live(const std::vector<Resource>& resources);
/// Returns whether that is safe, as no pending work uses it.
[[nodiscard]] bool retire(Resource resource);

}  // namespace sparsefuse_test::emulator
