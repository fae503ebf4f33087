// What the emulator sees pass between the host and the GPU.
#pragma once

#include "emulator/emulator.hpp"

namespace sparsefuse_test {

template <class Work>
emulator::Traffic traffic_during(const Work& work) {
  emulator::clear_calls();
  work();
  return emulator::traffic();
}

}  // namespace sparsefuse_test
