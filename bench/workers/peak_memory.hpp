// How much memory this process has used at most, by Linux's account of its resident set.
#pragma once

#include <malloc.h>

#include <fstream>
#include <optional>
#include <string>

namespace bench {

/// Makes the high-water mark what is in use now. False if the system cannot.
inline bool restart_peak_memory() {
  malloc_trim(0);
  constexpr char reset_high_water_mark = '5';
  return (std::ofstream("/proc/self/clear_refs") << reset_high_water_mark << std::flush).good();
}

/// Counts from what is resident when it is made.
class PeakMemory {
 public:
  PeakMemory() {
    malloc_trim(0);  // freed memory that stayed resident would be reused without being counted
    baseline_ = status_bytes("VmRSS:");
  }

  /// The most bytes in use while `work` ran. Nothing, if the system cannot tell.
  template <class Work>
  std::optional<double> during(const Work& work) const {
    const bool was_reset = restart_peak_memory();
    work();
    const std::optional<double> peak = status_bytes("VmHWM:");
    if (!was_reset || !peak || !baseline_) return std::nullopt;
    return *peak - *baseline_;
  }

 private:
  static std::optional<double> status_bytes(const std::string& label) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with(label)) return 1024 * std::stod(line.substr(label.size()));
    }
    return std::nullopt;
  }

  std::optional<double> baseline_;
};

}  // namespace bench
