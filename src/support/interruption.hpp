// Lets a binding for another language end long work, as on Ctrl-C.
#pragma once

namespace dsl::detail {

using InterruptionCheck = void (*)();

/// While it lives, this thread's long work calls `check` now and then, with no lock held. What that
/// throws ends the work.
class InterruptionScope {
 public:
  explicit InterruptionScope(InterruptionCheck check);
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope();

 private:
  InterruptionCheck outer_;
};

void allow_interruption();

}  // namespace dsl::detail
