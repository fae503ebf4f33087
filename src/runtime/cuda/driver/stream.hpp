// A GPU's work as one sequence. It goes to a stream of the library's own, unless a thread takes a
// detour, and an event keeps it in order whenever the stream changes. So a block of memory or a
// vendor's handle can be used again at once, whichever stream used it last.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/cuda/driver/context.hpp"

namespace dsl::detail {

class GpuStream;
class GraphRecorder;

/// A point in a stream's work.
class GpuEvent {
 public:
  explicit GpuEvent(const GpuContext& context);
  CUevent get() const { return event_.get(); }

 private:
  std::shared_ptr<CUevent_st> event_;
};

/// While it lives, this thread's work on a GPU goes to `stream`.
class Detour {
 public:
  enum class Kind : std::uint8_t {
    scope,     ///< the caller's stream
    captured,  ///< one that is being captured, whose work is for later and so takes no turn
  };

  Detour(const GpuStream& sequence, CUstream to, Kind of_kind, GraphRecorder* into = nullptr);
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;
  ~Detour();

  /// This thread's latest, or null.
  static const Detour* of(const GpuStream& sequence);

  CUstream const stream;
  const Kind kind;
  GraphRecorder* const recorder;  ///< if the capture is the library's own
  const std::uint64_t serial;     ///< as a destroyed stream's handle may come back
  mutable long submissions = 0;   ///< while it is captured

 private:
  const GpuStream& sequence_;
  Detour* earlier_;
};

class GpuStream {
 public:
  explicit GpuStream(const GpuContext& opened);
  GpuStream(const GpuStream&) = delete;
  GpuStream& operator=(const GpuStream&) = delete;
  ~GpuStream() { context.release_after_work_of(nullptr); }

  /// Calls `work(stream)` in the context. What that starts comes after all earlier work.
  template <class Work>
  void submit(const Work& work) const {
    const Detour* detour = Detour::of(*this);
    context.within([&] {
      if (detour != nullptr && detour->kind == Detour::Kind::captured) {
        ++detour->submissions;
        return work(detour->stream);
      }
      refuse_capture(detour);
      in_turn(detour, work);
    });
  }

  /// The same, for work that a graph could not repeat.
  template <class Work>
  void submit_once(const Work& work) const {
    refuse_capture();
    submit(work);
  }

  /// The same again, on the library's own stream, for a vendor that keeps the stream it is given.
  template <class Work>
  void submit_at_home(const Work& work) const {
    refuse_capture();
    join();
    context.within([&] { in_turn(nullptr, work); });
    join();
  }

  /// Makes what the caller has put on this thread's stream a part of the sequence, and has what
  /// follows there come after the rest of it.
  void join() const { join(Detour::of(*this)); }
  void join(const Detour* detour) const;
  /// The same, for a destructor.
  void join_quietly() const noexcept;
  /// Has the work from now on come after all that another GPU has so far.
  void follow(const GpuStream& other) const;
  /// Waits for all the work so far.
  void wait() const;
  /// The same, in the context, and with no use of this thread's stream.
  void wait_at_home() const;

  /// Whether this thread's work would go into a graph.
  bool is_captured() const;
  /// Throws `DeviceError` if so.
  void refuse_capture() const;
  /// Throws `DeviceError` unless the stream is this GPU's.
  void check_callers(CUstream stream) const;

  const GpuContext& context;

 private:
  template <class Work>
  void in_turn(const Detour* detour, const Work& work) const {
    start_turn(detour);
    try {
      work(stream_of(detour));
    } catch (...) {
      context.release_now([&] { end_turn(detour); });  // some of it may have started
      throw;
    }
    end_turn(detour);
  }

  CUstream stream_of(const Detour* detour) const {
    return detour != nullptr ? detour->stream : own_.get();
  }
  // These need the context.
  void start_turn(const Detour* detour) const;
  void end_turn(const Detour* detour) const;
  void follow_latest(const Detour* detour) const;
  bool is_capturing(CUstream stream) const;
  void refuse_capture(const Detour* detour) const;

  std::shared_ptr<CUstream_st> own_;
  /// Follows the latest work, unless that is on the own stream.
  GpuEvent latest_;
  mutable std::uint64_t latest_detour_ = 0;
};

/// It is destroyed without a wait, as the driver lets its work finish.
std::shared_ptr<CUstream_st> new_stream(const GpuContext& context, CUstream_flags flags);

}  // namespace dsl::detail
