// The layouts are those of "Matrix Fragments for mma.m16n8k16" and "ldmatrix" in the PTX ISA. No
// code here is shared with the kernels, not even that for 16-bit numbers.
#include "emulator/inline_ptx.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <vector>

namespace sparsefuse_test::emulator {
namespace {

struct SixteenBits {
  int top_exponent() const { return (1 << (15 - fraction_bits)) - 1; }
  /// The exponent of the last bit of a subnormal number.
  int least_unit() const { return 1 - top_exponent() / 2 - fraction_bits; }

  double decoded(unsigned bits) const {
    const int one = 1 << fraction_bits, rest = static_cast<int>(bits & 0x7fff);
    const int exponent = rest / one, fraction = rest % one;
    double size = exponent == 0 ? std::ldexp(fraction, least_unit())
                                : std::ldexp(one + fraction, least_unit() + exponent - 1);
    if (exponent == top_exponent())
      size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    return (bits & 0x8000) != 0 ? -size : size;
  }

  /// To nearest even.
  unsigned encoded(float x) const {
    const unsigned sign = std::signbit(x) ? 0x8000 : 0, infinite = top_exponent() << fraction_bits;
    if (std::isnan(x)) return 0x7fff;
    if (x == 0 || std::isinf(x)) return sign | (x == 0 ? 0 : infinite);
    const int unit = std::max(std::ilogb(x) - fraction_bits, least_unit());
    const auto units = static_cast<unsigned>(std::nearbyint(std::ldexp(std::abs(x), -unit)));
    return sign | std::min(((unit - least_unit()) << fraction_bits) + units, infinite);
  }

  int fraction_bits;
};

constexpr SixteenBits ptx_f16{10}, ptx_bf16{7};

std::string_view opcode_of(const PtxCall& call) {
  return {call.text, std::strcspn(call.text, " ")};
}

/// The operands of a statement, in the order that its text names them.
class Registers {
 public:
  explicit Registers(const PtxCall& call) {
    for (const char* at = std::strchr(call.text, '%'); at != nullptr; at = std::strchr(at + 1, '%'))
      numbers_.push_back(std::strtol(at + 1, nullptr, 10));
  }

  template <class T>
  T& of(const PtxCall& call, int place) const {
    return *static_cast<T*>(call.operands[numbers_[place]]);
  }

  /// Element `i` of the vector of 16-bit numbers that starts at register `first`.
  unsigned element(const PtxCall& call, int first, int i) const {
    return of<unsigned>(call, first + i / 2) >> (i % 2 * 16) & 0xffff;
  }

 private:
  std::vector<long> numbers_;
};

/// A GPU's sums have fewer digits, and are not rounded to nearest.
void multiply_in_warp(const WarpCalls& lanes, const Registers& registers, SixteenBits format) {
  constexpr int d_first = 0, a_first = 4, b_first = 8, c_first = 10;
  std::array<std::array<double, 16>, 16> a{};
  std::array<std::array<double, 8>, 16> b{};
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane >> 2, in_group = lane % 4;
    for (int i = 0; i < 8; ++i) {
      const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
      const int col = in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0);
      a[row][col] = format.decoded(registers.element(*lanes[lane], a_first, i));
    }
    for (int i = 0; i < 4; ++i) {
      const int row = in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0);
      b[row][group] = format.decoded(registers.element(*lanes[lane], b_first, i));
    }
  }
  for (int lane = 0; lane < 32; ++lane) {
    std::array<double, 4> sums{};
    for (int i = 0; i < 4; ++i) {
      const int row = (lane >> 2) + (i >= 2 ? 8 : 0), col = lane % 4 * 2 + (i & 1);
      sums[i] = registers.of<float>(*lanes[lane], c_first + i);
      for (int k = 0; k < 16; ++k) sums[i] += a[row][k] * b[k][col];
    }
    for (int i = 0; i < 4; ++i)
      registers.of<float>(*lanes[lane], d_first + i) = static_cast<float>(sums[i]);
  }
}

std::string load_in_warp(const WarpCalls& lanes, const Registers& registers, bool transposed) {
  std::array<std::array<std::uint16_t, 8>, 32> rows{};
  for (int lane = 0; lane < 32; ++lane) {
    const char* row = lanes[lane]->shared_origin + registers.of<int>(*lanes[lane], 4);
    if (reinterpret_cast<std::uintptr_t>(row) % 16 != 0)
      return fmt::format("is in an ldmatrix whose lane {} gives a misaligned row", lane);
    std::memcpy(rows[lane].data(), row, 16);
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto at = [&](int i, int j) -> unsigned {
        return transposed ? rows[8 * matrix + j][i] : rows[8 * matrix + i][j];
      };
      registers.of<unsigned>(*lanes[lane], matrix) =
          at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
  return "";
}

std::string unknown_instruction(const PtxCall& call) {
  return fmt::format("runs '{}', which the emulator does not know", call.text);
}

/// Rewrites the statement whose parenthesis is at `at`, and returns where it ends. The constraints
/// and clobbers go, and what they put in parentheses becomes an argument.
std::size_t append_ptx_call(std::string& text, std::string_view source, std::size_t at) {
  text += "::emulation::ptx(";
  bool in_operands = false;
  for (int depth = 1; depth > 0 && ++at < source.size();) {
    const char next = source[at];
    if (next == '"') {
      const std::size_t end = source.find('"', at + 1);
      if (!in_operands) text += source.substr(at, end + 1 - at);
      at = end;
    } else if (depth == 1 && (next == ':' || next == ',')) {
      in_operands = true;
    } else {
      if (depth == 1 && next == '(') text += ',';
      depth += next == '(' ? 1 : next == ')' ? -1 : 0;
      text += next;
    }
  }
  return at + 1;
}

}  // namespace

std::string with_ptx_as_calls(std::string_view source) {
  std::string text;
  for (;;) {
    const std::size_t at = std::min(source.find(" asm("), source.find(" asm volatile("));
    text += source.substr(0, at);
    if (at == std::string_view::npos) return text;
    source.remove_prefix(append_ptx_call(text, source, source.find('(', at)));
  }
}

bool is_warp_wide(const PtxCall& call) {
  return opcode_of(call).find(".sync.aligned") != std::string_view::npos;
}

std::string run_in_lane(const PtxCall& call) {
  const std::string_view opcode = opcode_of(call);
  const Registers registers(call);
  const auto source = [&](int place) { return registers.of<float>(call, place); };
  if (opcode == "cvt.rn.f16x2.f32" || opcode == "cvt.rn.bf16x2.f32") {
    const SixteenBits format = opcode == "cvt.rn.f16x2.f32" ? ptx_f16 : ptx_bf16;
    registers.of<unsigned>(call, 0) = format.encoded(source(1)) << 16 | format.encoded(source(2));
  } else if (opcode == "ex2.approx.ftz.f32") {
    const float power = std::exp2(source(1));
    registers.of<float>(call, 0) = power < std::numeric_limits<float>::min() ? 0 : power;
  } else {
    return unknown_instruction(call);
  }
  return "";
}

std::string run_in_warp(const WarpCalls& lanes) {
  const PtxCall& first = *lanes.front();
  if (std::ranges::any_of(lanes, [&](const PtxCall* call) { return call->text != first.text; }))
    return "is at another instruction than the rest of its warp";
  const std::string_view opcode = opcode_of(first);
  const Registers registers(first);
  if (opcode == "ldmatrix.sync.aligned.m8n8.x4.shared.b16")
    return load_in_warp(lanes, registers, false);
  if (opcode == "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16")
    return load_in_warp(lanes, registers, true);
  if (opcode == "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32") {
    multiply_in_warp(lanes, registers, ptx_f16);
  } else if (opcode == "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32") {
    multiply_in_warp(lanes, registers, ptx_bf16);
  } else {
    return unknown_instruction(first);
  }
  return "";
}

}  // namespace sparsefuse_test::emulator
