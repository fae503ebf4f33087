// A plan that is run many times. On a GPU, its steps are recorded as graphs.
#pragma once

#include <optional>

#include "runtime/plans/bound_plan.hpp"

namespace dsl::detail {

class ReplayedPlan {
 public:
  explicit ReplayedPlan(BoundPlan& plan);

  /// If the caller is capturing the stream, the steps join that graph, which keeps `owner` alive.
  template <class Owner>
  void run(const std::shared_ptr<Owner>& owner) {
    steering_ != nullptr && steering_->caller_captures() ? add_to_capture(owner) : replay();
  }

  /// Runs while the number at `go`, in the device's memory, is not 0, and returns how often. With
  /// no answer nothing has run, and the host must do the looping.
  std::optional<Index> run_while(const void* go, DType dtype, Index most);

  /// For each step: the plan's own, and how it is launched.
  std::vector<std::vector<std::string>> details() const;

 private:
  /// Steps that need no word from the host between them, or one step that does.
  struct Stretch {
    std::size_t first, last;
    std::string name;
    RecordingAttempt graph;
  };

  struct RecordedLoop {
    prelude::Loop loop;
    DType dtype;
    std::shared_ptr<void> runs_left;
    RecordingAttempt graph;
  };

  template <class Work>
  void as_one(const std::string& name, const Work& work) const;
  void replay();
  void add_to_capture(std::shared_ptr<const void> owner);
  const RecordedLoop& recorded_loop(const void* go, DType dtype);

  BoundPlan& plan_;
  const Queue& queue_;
  const Steering* steering_;
  std::vector<Stretch> stretches_;
  std::optional<RecordedLoop> loop_;  ///< of the latest `run_while`
};

}  // namespace dsl::detail
