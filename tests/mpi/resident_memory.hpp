// The memory that this process really holds.
#pragma once

#include <gtest/gtest.h>
#include <malloc.h>

#include <dsl/runtime.hpp>
#include <fstream>
#include <functional>
#include <string>

namespace sparsefuse_test {

inline double status_bytes(const std::string& label) {
  std::ifstream status("/proc/self/status");
  std::string line;
  while (std::getline(status, line) && !line.starts_with(label)) {
  }
  return 1024 * std::stod(line.substr(label.size()));
}

/// The most that the resident set grew while `action` ran.
inline double resident_growth_during(const std::function<void()>& action) {
  dsl::release_memory();
  malloc_trim(0);
  constexpr char reset_high_water_mark = '5';
  EXPECT_TRUE(std::ofstream("/proc/self/clear_refs") << reset_high_water_mark << std::flush);
  const double before = status_bytes("VmRSS:");
  action();
  return status_bytes("VmHWM:") - before;
}

}  // namespace sparsefuse_test
