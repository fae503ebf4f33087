// What the emulator sees pass between the host and the GPU.
#pragma once

#include <gmock/gmock.h>

#include "emulator/emulator.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {

template <class Work>
emulator::Traffic traffic_during(const Work& work) {
  emulator::clear_calls();
  work();
  return emulator::traffic();
}

/// Under AddressSanitizer there is no pool, so each block that is freed adds some.
inline testing::Matcher<decltype(emulator::Traffic::waits)> are_waits(int count) {
  if (dsl::detail::allocations_are_exact) return testing::Ge(count);
  return testing::Eq(count);
}

}  // namespace sparsefuse_test
