#include "support/interruption.hpp"

#include <utility>

namespace dsl::detail {
namespace {

constinit thread_local InterruptionCheck interruption_check = nullptr;

}  // namespace

InterruptionScope::InterruptionScope(InterruptionCheck check)
    : outer_(std::exchange(interruption_check, check)) {}

InterruptionScope::~InterruptionScope() { interruption_check = outer_; }

void allow_interruption() {
  if (interruption_check != nullptr) interruption_check();
}

}  // namespace dsl::detail
