// Settings from environment variables.
#pragma once

#include <cstdlib>
#include <string>

namespace dsl::detail {

/// An environment variable's value, or "" if it is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Whether an environment variable is set to anything but "" or "0".
inline bool is_switched_on(const char* name) {
  const std::string setting = environment(name);
  return !setting.empty() && setting != "0";
}

}  // namespace dsl::detail
