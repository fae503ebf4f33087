#include "emulator/schedule.hpp"

#include <algorithm>
#include <unordered_set>

namespace sparsefuse_test::emulator {
namespace {

/// A real queue is as deep, and then makes the host wait.
constexpr std::size_t most_pending_tasks = 1024;
constexpr int polls_until_ready = 3;

struct Task {
  Work work;
  Tickets after;
  bool blocking;
  bool has_run = false;
  int polls = 0;
};

struct Schedule {
  std::map<Ticket, Task> pending;
  Ticket last_ticket = 0;
  std::unordered_set<Resource> resources;
  Resource last_resource = 0;
};

Schedule& schedule() { return immortal<Schedule>(); }

/// The pending goals and all that they depend on, in the host's order, as far as `wanted` holds.
template <class Wanted>
Tickets with_dependencies(Tickets unvisited, Wanted wanted) {
  std::set<Ticket> found;
  while (!unvisited.empty()) {
    const auto task = schedule().pending.find(unvisited.back());
    unvisited.pop_back();
    if (task == schedule().pending.end() || !wanted(task->second)) continue;
    if (!found.insert(task->first).second) continue;
    unvisited.insert(unvisited.end(), task->second.after.begin(), task->second.after.end());
  }
  return {found.begin(), found.end()};
}

template <class Wanted>
Tickets pending_where(Wanted wanted) {
  Tickets tickets;
  for (const auto& [ticket, task] : schedule().pending) {
    if (wanted(task)) tickets.push_back(ticket);
  }
  return tickets;
}

void forget(const Tickets& goals) {
  for (const Ticket ticket : with_dependencies(goals, [](const Task&) { return true; }))
    schedule().pending.erase(ticket);
}

void run_task(Task& task) {
  task.has_run = true;
  try {
    perform(task.work);
  } catch (const Violation& violation) {
    state().violations.emplace_back(violation.what());
    state().failed_work = violation.driver_status;
  }
}

/// Takes it as far as it can go.
bool waits_for_another_process(Ticket goal) {
  for (const Ticket ticket :
       with_dependencies({goal}, [](const Task& task) { return !task.has_run; })) {
    const auto found = schedule().pending.find(ticket);
    if (found == schedule().pending.end() || !found->second.work.advance) continue;
    run_unseen(found->second.after);
    if (!found->second.work.advance()) return true;
  }
  return false;
}

void run_if_able(Ticket goal) {
  if (!waits_for_another_process(goal)) run_unseen({goal});
}

void run_early(Ticket newest) {
  if (state().stream_order == StreamOrder::earliest) run_if_able(newest);
  if (state().stream_order == StreamOrder::shuffled) run_if_able(newest - state().draws() % 16);
  if (schedule().pending.size() <= most_pending_tasks) return;
  const Tickets oldest{schedule().pending.begin()->first};
  run_unseen(oldest);
  forget(oldest);
}

/// Of `count` items that are ready, in the host's order.
std::size_t choose_among(std::size_t count) {
  if (state().stream_order == StreamOrder::shuffled) return state().draws() % count;
  return state().stream_order == StreamOrder::latest ? count - 1 : 0;
}

}  // namespace

void perform(const Work& work) {
  const std::optional<int> outer = std::exchange(state().working_device, work.device);
  std::optional<Violation> failure;
  try {
    require_live(work.uses);
    work.run();
  } catch (const std::exception& error) {
    failure.emplace(fmt::format("{}: {}", work.call, error.what()), CUDA_ERROR_LAUNCH_FAILED);
  }
  state().working_device = outer;
  if (failure) throw Violation(*failure);
}

void call_back(CUhostFn function, void* argument) {
  is_in_callback = true;
  function(argument);
  is_in_callback = false;
}

void visit_in_order(const std::vector<std::vector<std::size_t>>& before,
                    const std::function<void(std::size_t)>& visit) {
  std::vector<std::vector<std::size_t>> followers(before.size());
  std::vector<std::size_t> awaited(before.size()), ready;
  for (std::size_t item = 0; item < before.size(); ++item) {
    for (const std::size_t earlier : before[item]) followers[earlier].push_back(item);
    awaited[item] = before[item].size();
    if (awaited[item] == 0) ready.push_back(item);
  }
  while (!ready.empty()) {
    const auto chosen = ready.begin() + static_cast<std::ptrdiff_t>(choose_among(ready.size()));
    const std::size_t item = *chosen;
    ready.erase(chosen);
    visit(item);
    for (const std::size_t follower : followers[item]) {
      if (--awaited[follower] == 0)
        ready.insert(std::ranges::lower_bound(ready, follower), follower);
    }
  }
}

Ticket enqueue(Work work, Tickets after, bool blocking) {
  const Ticket ticket = ++schedule().last_ticket;
  schedule().pending.emplace(ticket, Task{std::move(work), std::move(after), blocking});
  run_early(ticket);
  return ticket;
}

bool is_pending(Ticket ticket) { return schedule().pending.contains(ticket); }

Tickets pending_on(int device, bool blocking_only) {
  return pending_where([&](const Task& task) {
    return task.work.device == device && (task.blocking || !blocking_only);
  });
}

void run_unseen(const Tickets& goals) {
  const Tickets due = with_dependencies(goals, [](const Task& task) { return !task.has_run; });
  std::vector<std::vector<std::size_t>> before(due.size());
  for (std::size_t item = 0; item < due.size(); ++item) {
    for (const Ticket earlier : schedule().pending.at(due[item]).after) {
      const auto place = std::ranges::lower_bound(due, earlier);
      if (place != due.end() && *place == earlier) before[item].push_back(place - due.begin());
    }
  }
  // A host function can tell the host how far its stream has come.
  Tickets seen;
  visit_in_order(before, [&](std::size_t item) {
    Task& task = schedule().pending.at(due[item]);
    run_task(task);
    if (task.work.kind == WorkKind::host_function) seen.push_back(due[item]);
  });
  forget(seen);
}

void wait_for(const Tickets& goals) {
  run_unseen(goals);
  forget(goals);
  const CUresult status = std::exchange(state().failed_work, CUDA_SUCCESS);
  if (status != CUDA_SUCCESS) throw Refusal(status);
}

bool poll(Ticket goal) {
  if (const auto found = schedule().pending.find(goal); found != schedule().pending.end()) {
    Task& task = found->second;
    if (!task.has_run && ++task.polls < polls_until_ready) return false;
  }
  if (waits_for_another_process(goal)) return false;
  wait_for({goal});
  return true;
}

void finish_pending_work() {
  run_unseen(pending_where([](const Task&) { return true; }));
  schedule().pending.clear();
}

Resource new_resource() { return *schedule().resources.insert(++schedule().last_resource).first; }

void note_use(Resource resource) {
  if (!state().working_device) state().noted_uses.push_back(resource);
}

void require_live(const std::vector<Resource>& resources) {
  for (const Resource resource : resources) {
    require(schedule().resources.contains(resource),
            "it uses memory that has been freed, or a module that has been unloaded");
  }
}

bool retire(Resource resource) {
  const Tickets users = pending_where(
      [&](const Task& task) { return std::ranges::count(task.work.uses, resource) > 0; });
  run_unseen(users);
  schedule().resources.erase(resource);
  return users.empty();
}

}  // namespace sparsefuse_test::emulator
