// What a `Plan` holds.
#pragma once

#include <optional>

#include "api/gradients/history_recorder.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {

struct CompiledPlan {
  explicit CompiledPlan(std::vector<Output> assignments)
      : outputs(std::move(assignments)), histories(outputs) {}
  virtual ~CompiledPlan() = default;

  /// Work that is still pending when it returns may keep `self` alive.
  virtual void run(const std::shared_ptr<CompiledPlan>& self) = 0;
  virtual Report explain() const = 0;
  virtual void run_profiled() = 0;
  /// Of the latest run that was profiled.
  virtual Report profile() const = 0;
  /// With no answer, the host must do the looping.
  virtual std::optional<Index> loop_on_device(const Term& /*go*/, Index /*most*/) { return {}; }

  template <class Run>
  void run_by(const Run& work) {
    with_stack_room(stack_for_running, work);
    histories.record();
  }

  std::vector<Output> outputs;  ///< they keep the storage alive
  HistoryRecorder histories;
};

}  // namespace dsl::detail
