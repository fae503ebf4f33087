#include "runtime/backend.hpp"

#include <fmt/format.h>

#include <ostream>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "runtime/cpu/cpu_backend.hpp"

namespace dsl {

const detail::Backend& detail::backend_for(Device device) {
  if (device.is_cpu()) return cpu_backend();
  throw DeviceError(
      fmt::format("{} cannot be used: this build has no CUDA backend", to_string(device)));
}

bool cuda_available() { return false; }

Device default_device() { return cuda_available() ? cuda() : cpu(); }

void synchronize() {}  // the CPU is the only backend, and its steps end before `run` returns

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.ordinal());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

}  // namespace dsl
