#include "runtime/plans/replayed_plan.hpp"

#include <fmt/format.h>

#include "runtime/plans/named_work.hpp"

namespace dsl::detail {

ReplayedPlan::ReplayedPlan(BoundPlan& plan)
    : plan_(plan), queue_(plan.queue()), steering_(queue_.steering()) {
  if (steering_ == nullptr) return;
  for (std::size_t first = 0, last = 1; first < plan.step_count(); first = last++) {
    const bool is_recorded = plan.can_record(first);
    while (is_recorded && last < plan.step_count() && plan.can_record(last) &&
           !plan.is_checked_after(last - 1)) {
      ++last;
    }
    Stretch& stretch = stretches_.emplace_back(Stretch{first, last, plan.name_of(first, last), {}});
    if (!is_recorded) continue;
    stretch.graph = {queue_, [&] {
                       if (first == 0) plan.host_values().send();
                       plan.launch(first, last);
                     }};
  }
}

template <class Work>
void ReplayedPlan::as_one(const std::string& name, const Work& work) const {
  const ProfilerRange range(steering_, name);
  naming_failures([&] { return name; }, work);
}

void ReplayedPlan::replay() {
  if (steering_ == nullptr || queue_.waits_after_each_step()) return plan_.run();
  plan_.start_run();
  for (const auto& [first, last, name, graph] : stretches_) {
    if (Recording* recording = graph.recording.get()) {
      as_one(name, [&] { recording->replay(); });
    } else {
      if (first == 0) plan_.host_values().send();
      plan_.launch(first, last);
    }
    plan_.check_after(last - 1);
  }
}

void ReplayedPlan::add_to_capture(std::shared_ptr<const void> owner) {
  if (const std::optional<std::size_t> step = plan_.first_step_that_needs_the_host()) {
    throw DeviceError(fmt::format(
        "this plan cannot be captured into a graph, as {} {}", plan_.name_of(*step, *step + 1),
        plan_.can_record(*step) ? "waits to learn whether it failed; give it a dsl::Info"
                                : "works with the host as it runs"));
  }
  plan_.start_reports();
  steering_->add_to_capture(
      [&] {
        plan_.host_values().send_a_draw_at_each_replay();
        plan_.launch(0, plan_.step_count());
      },
      std::move(owner));
}

std::optional<Index> ReplayedPlan::run_while(const void* go, DType dtype, Index most) {
  if (steering_ == nullptr || is_narrow(dtype) || plan_.first_step_that_needs_the_host()) return {};
  const RecordedLoop& recorded = recorded_loop(go, dtype);
  if (!recorded.graph.recording) return {};

  const double allowed = as_loop_count(most);
  double left = 0;
  queue_.copy_from_host(recorded.loop.runs_left, &allowed, sizeof(allowed));
  plan_.host_values().draw();
  plan_.host_values().send();
  as_one("run_while", [&] {
    recorded.graph.recording->replay();
    queue_.copy_to_host(&left, recorded.loop.runs_left, sizeof(left));
  });
  const auto runs = static_cast<Index>(allowed - left);
  plan_.host_values().count_runs(runs);
  if (runs > 0) plan_.start_reports();
  return runs;
}

const ReplayedPlan::RecordedLoop& ReplayedPlan::recorded_loop(const void* go, DType dtype) {
  if (loop_ && loop_->loop.go == go && loop_->dtype == dtype) return *loop_;
  std::shared_ptr<void> runs_left = queue_.allocate(sizeof(double), Contents::any);
  const prelude::Loop loop = loop_on(go, dtype, static_cast<double*>(runs_left.get()));
  const auto run_once = [&] {
    plan_.launch(0, plan_.step_count());
    plan_.host_values().advance_keys();
  };
  return loop_.emplace(RecordedLoop{loop, dtype, std::move(runs_left), {queue_, [&] {
                                                                          steering_->record_loop(
                                                                              loop, run_once);
                                                                        }}});
}

std::vector<std::vector<std::string>> ReplayedPlan::details() const {
  std::vector<std::vector<std::string>> details = plan_.details();
  for (const auto& [first, last, name, graph] : stretches_) {
    if (graph.recording) details[first].push_back("one CUDA graph replays " + name);
    if (!graph.failure.empty())
      details[first].push_back(fmt::format("no CUDA graph for {}: {}", name, graph.failure));
  }
  if (loop_ && !loop_->graph.failure.empty() && !details.empty())
    details.front().push_back("no CUDA graph for run_while: " + loop_->graph.failure);
  return details;
}

}  // namespace dsl::detail
