#include "runtime/backend.hpp"

#include <fmt/format.h>

#include <ostream>

#include "runtime/cpu/cpu_backend.hpp"
#include "runtime/cuda/cuda_backend.hpp"

namespace dsl {

const detail::Backend& detail::backend_for(Device device) {
  return device.is_cpu() ? cpu_backend() : cuda_backend(device.ordinal());
}

Device default_device() { return cuda_available() ? cuda() : cpu(); }

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.ordinal());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

}  // namespace dsl
