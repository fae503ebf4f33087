#include "dsl/device.hpp"

#include <fmt/format.h>

#include <ostream>

#include "dsl/runtime.hpp"
#include "runtime/backend.hpp"

namespace dsl {

Device default_device() { return cuda_available() ? cuda() : cpu(); }

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.ordinal());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

StreamScope::StreamScope(Device device, void* stream)
    : stream_(detail::backend_for(device).use_stream(stream)) {}

StreamScope::~StreamScope() = default;

}  // namespace dsl
