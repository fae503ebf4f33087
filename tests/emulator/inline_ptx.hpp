// Inline PTX. The emulator runs the very text of each statement, so a wrong type, shape or order of
// operands shows in the results.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "emulator/kernel_abi.hpp"

namespace sparsefuse_test::emulator {

/// Turns each `asm` statement into a call of `emulation::ptx`, and keeps the lines where they are.
std::string with_ptx_as_calls(std::string_view source);

/// Whether the 32 lanes of a warp must run it together.
bool is_warp_wide(const PtxCall& call);

using WarpCalls = std::array<const PtxCall*, 32>;

// Each returns what was wrong, or "".
std::string run_in_lane(const PtxCall& call);
std::string run_in_warp(const WarpCalls& lanes);

}  // namespace sparsefuse_test::emulator
