#include "io/decimal.hpp"

namespace dsl::detail::io {
namespace {

/// Works to 124 bits, so that hundreds of roundings stay far below the 64 that are kept.
constexpr auto tabulate_powers_of_ten() {
  constexpr int kept = 64, precision = 124;
  std::array<PowerOfTen, 2 * widest_decimal_exponent + 1> table{};
  for (const int direction : {1, -1}) {
    UInt128 fraction = UInt128{1} << (precision - 1);
    int exponent = 1 - precision;
    for (int power = 0; power <= widest_decimal_exponent; ++power) {
      table[widest_decimal_exponent + direction * power] = {
          static_cast<std::uint64_t>(fraction >> (precision - kept)), exponent + precision - kept};
      fraction = direction > 0 ? fraction * 10 : fraction * 16 / 10;
      if (direction < 0) exponent -= 4;
      for (; fraction >> precision != 0; fraction >>= 1) ++exponent;
    }
  }
  return table;
}

}  // namespace

constinit const std::array<PowerOfTen, 2 * widest_decimal_exponent + 1> powers_of_ten =
    tabulate_powers_of_ten();

}  // namespace dsl::detail::io
