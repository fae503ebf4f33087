#include "dsl/device.hpp"

#include <fmt/format.h>

#include <ostream>

namespace dsl {

Device default_device() { return cuda_available() ? cuda() : cpu(); }

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.ordinal());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

}  // namespace dsl
