// Keeps the histories of the tensors that a plan writes.
#pragma once

#include <array>
#include <span>

#include "api/gradients/gradient_paths.hpp"
#include "api/gradients/history.hpp"

namespace dsl::detail {

class HistoryRecorder {
 public:
  /// The outputs must outlive the recorder.
  explicit HistoryRecorder(std::span<const Output> outputs);

  /// For a plan that runs many times: sets aside the memory that `record` will want.
  void reserve();

  /// Call it after each run. `results` are the new tensors of outputs with no target.
  void record(std::span<const TermPtr> results = {});

 private:
  bool inputs_changed() const;
  void trace_sources(Time now);

  std::span<const Output> outputs_;
  GradientPaths paths_;
  boost::container::small_vector<Sources, 1> sources_;  ///< of each tree
  std::size_t most_sources_ = Sources::usual_most;
  Time traced_at_ = 0;
};

/// For a tensor that a solver has computed from `value`, by steps that kept no history.
inline void record_as_result_of(const TermPtr& value, const TermPtr& tensor) {
  const std::array written = {Output{value, tensor}};
  HistoryRecorder(written).record();
}

}  // namespace dsl::detail
