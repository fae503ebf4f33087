// How a GPU runs plans and loops with no word from the host.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "codegen/prelude/control/control_abi.hpp"
#include "codegen/prelude/control/convergence.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

/// Work that starts again with one launch. It keeps the addresses and arguments that it was given.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay() = 0;
};

/// The device's table of a plan's CPU scalars and random keys.
class HostValueTable {
 public:
  using Fill = std::function<void(std::span<prelude::HostValue>)>;

  virtual ~HostValueTable() = default;

  virtual prelude::HostValue* on_device() const = 0;
  /// Takes the values for the next `send`, or for the next replay of a recorded one.
  virtual void set(std::span<const prelude::HostValue> values) = 0;
  /// As the arguments of a launch.
  virtual void send() = 0;
  /// For the caller's graph, whose replays the library does not see: each calls `fill`, in another
  /// thread, and sends what that gives.
  virtual void send_what_is_filled(Fill fill) = 0;
  /// Makes the keys those of the next run.
  virtual void advance_keys() = 0;
};

class Steering {
 public:
  using Work = std::function<void()>;

  virtual ~Steering() = default;

  /// Calls `work`, which must only launch, and starts none of it. Null if it is one launch or none.
  /// Throws `DeviceError` if it cannot be recorded.
  virtual std::unique_ptr<Recording> record(const Work& work) const = 0;
  virtual bool is_recording() const = 0;
  /// Only while recording. Loops may nest.
  virtual void record_loop(const prelude::Loop& loop, const Work& body) const = 0;

  /// Whether the caller is capturing this thread's stream into a graph.
  virtual bool caller_captures() const = 0;
  /// Then this adds `work` to that graph, which keeps `owner` alive.
  virtual void add_to_capture(const Work& work, std::shared_ptr<const void> owner) const = 0;
  /// Or keeps something whose end would wait, and so break the capture.
  virtual void keep_past_capture(std::shared_ptr<const void> dying) const = 0;

  virtual std::unique_ptr<HostValueTable> host_value_table(Index count) const = 0;
  /// The arguments point to the device's memory.
  virtual std::unique_ptr<BoundStep> bind_judge(DType dtype,
                                                const prelude::JudgeArguments& arguments) const = 0;

  // A named range for NVIDIA's profilers.
  virtual void begin_range(const char* name) const = 0;
  virtual void end_range() const = 0;
};

/// A loop counts in a `double`, which is exact this far.
inline double as_loop_count(Index runs) {
  return static_cast<double>(std::min(runs, Index{1} << 53));
}

/// `go` is a `float` or a `double`. Both are in the device's memory.
inline prelude::Loop loop_on(const void* go, DType dtype, double* runs_left) {
  return {go, dtype == DType::f64 ? 1 : 0, runs_left};
}

/// Runs the loop: on the device if the queue is recording, and else with the host reading `go`
/// before each run.
void repeat_while(const Queue& queue, const prelude::Loop& loop, const Steering::Work& body);

/// A recording, or else why there is none. Work that has none can still be launched.
struct RecordingAttempt {
  RecordingAttempt() = default;
  RecordingAttempt(const Queue& queue, const Steering::Work& work);

  std::unique_ptr<Recording> recording;
  std::string failure;
};

}  // namespace dsl::detail
