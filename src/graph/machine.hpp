// What the planner knows of the machine and of where data lies.
#pragma once

#include <cstdint>
#include <string>

namespace dsl::detail {

struct Machine {
  int architecture = 0;  ///< a GPU's compute capability, such as 90; 0 for the CPU

  bool gpu() const { return architecture != 0; }
};

inline std::string name_of(const Machine& machine) {
  return machine.gpu() ? "sm_" + std::to_string(machine.architecture) : "cpu";
}

/// cuSPARSE may misbehave on operands that are not aligned to this many bytes.
inline constexpr int vendor_alignment = 16;

/// On Hopper, one of cuBLAS's algorithms is wrong when rows or columns lie further apart.
inline constexpr std::int64_t widest_vendor_stride_bytes = (std::int64_t{1} << 31) - 1;

/// Whether a tensor starts at a multiple of `vendor_alignment`, or on the CPU of a cache line.
enum class Placement : std::uint8_t { aligned, unaligned };

}  // namespace dsl::detail
