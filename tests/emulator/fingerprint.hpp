#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <string_view>

namespace sparsefuse_test::emulator {

/// 16 hexadecimal digits that stand for `bytes`. Unlike the library's digest, it stays fast in a
/// sanitized build.
inline std::string fingerprint_of(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

}  // namespace sparsefuse_test::emulator
