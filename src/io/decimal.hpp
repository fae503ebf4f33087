// Quick conversion of everyday numbers. It reads digits eight at a time, so the text must have
// `decimal_overrun` readable bytes after its last number. What it declines is for
// `std::from_chars`, which gives the same bits but must be told where the number ends.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace dsl::detail::io {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t decimal_overrun = 8;

__extension__ using UInt128 = unsigned __int128;

/// A power of ten is `fraction` x 2^`exponent`, rounded down. The fraction's top bit is set.
struct PowerOfTen {
  std::uint64_t fraction;
  int exponent;
};

inline constexpr int widest_decimal_exponent = 330;
extern const std::array<PowerOfTen, 2 * widest_decimal_exponent + 1> powers_of_ten;

/// The number in eight bytes from 0 to 9, of which the lowest is its first digit.
inline std::uint64_t join_digits(std::uint64_t digits) {
  digits = (digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
  digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
  return (digits * (std::uint64_t{10'000} << 32 | 1)) >> 32;
}

/// Appends a run of digits to `value`, which wraps from 20 digits on. Returns the end of the run.
inline const char* append_digits(const char* at, std::uint64_t& value) {
  static constexpr std::uint64_t scales[] = {1,      10,      100,       1000,
                                             10'000, 100'000, 1'000'000, 10'000'000};
  for (;; at += 8) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, at, 8);
    bytes ^= 0x3030303030303030;
    const std::uint64_t above_nine = ((bytes + 0x7676767676767676) | bytes) & 0x8080808080808080;
    if (above_nine != 0) {
      const int count = std::countr_zero(above_nine) / 8;
      value = value * scales[count] + join_digits(bytes << 1 << (63 - 8 * count));
      return at + count;
    }
    value = value * 100'000'000 + join_digits(bytes);
  }
}

/// The same, and quicker for a run that is usually of one or two digits.
inline const char* append_few_digits(const char* at, std::uint64_t& value) {
  for (; *at >= '0' && *at <= '9'; ++at) value = value * 10 + (*at - '0');
  return at;
}

/// Reads a whole number of up to 18 digits. Returns its end, or null to decline.
inline const char* quick_count(const char* at, std::int64_t& value) {
  std::uint64_t digits = 0;
  const char* const stop = append_digits(at, digits);
  value = static_cast<std::int64_t>(digits);
  return stop == at || stop - at > 18 ? nullptr : stop;
}

/// Rounds `digits` x 10^`exponent` to the nearest `T`, by the first step of Eisel and Lemire's
/// method. False if it is too near a tie to tell, or near the ends of the normal range.
template <class T>
inline bool round_decimal(std::uint64_t digits, std::int64_t exponent, T& value) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  value = 0;
  if (digits == 0) return true;
  if (exponent < -widest_decimal_exponent || exponent > widest_decimal_exponent) return false;

  const PowerOfTen power = powers_of_ten[exponent + widest_decimal_exponent];
  const int shift = std::countl_zero(digits);
  // Truncating the power and the product leaves this less than 3 below the true figure.
  const auto product = static_cast<std::uint64_t>(UInt128{digits << shift} * power.fraction >> 64);
  const int spare_bits = 63 + static_cast<int>(product >> 63) - Limits::digits;
  const std::uint64_t half = std::uint64_t{1} << (spare_bits - 1), rest = product & (2 * half - 1);
  if (half - rest < 3) return false;

  const int binade = power.exponent + 64 - shift + spare_bits + Limits::digits;
  if (binade < Limits::min_exponent || binade >= Limits::max_exponent) return false;
  // The leading one, and any carry from rounding up, add to the exponent's field.
  const std::uint64_t field = binade - Limits::min_exponent;
  const std::uint64_t significand = (product >> spare_bits) + (rest > half ? 1 : 0);
  value = std::bit_cast<T>(static_cast<Bits>((field << (Limits::digits - 1)) + significand));
  return true;
}

/// Reads a number in C or Fortran notation. Returns its end, or null to decline.
template <class T>
inline const char* quick_decimal(const char* at, T& value) {
  const auto sign_length = [](char c) { return static_cast<int>(c == '-') | (c == '+'); };
  const bool negative = *at == '-';
  const char* const first = at + sign_length(*at);
  std::uint64_t digits = 0;
  at = append_few_digits(first, digits);
  std::int64_t length = at - first, exponent = 0;
  if (*at == '.') {
    const char* const fraction = at + 1;
    at = append_digits(fraction, digits);
    exponent = fraction - at;
    length -= exponent;
  }
  if (length == 0) return nullptr;
  for (const char* lead = first; length > 19; ++lead) {
    if (*lead != '0' && *lead != '.') return nullptr;
    length -= *lead == '0' ? 1 : 0;
  }

  if (const int letter = *at | 0x20; letter == 'e' || letter == 'd') {
    const bool shrinks = at[1] == '-';
    const char* const power_start = at + 1 + sign_length(at[1]);
    std::uint64_t power = 0;
    at = append_few_digits(power_start, power);
    if (at == power_start || at - power_start > 9) return nullptr;
    exponent += shrinks ? -static_cast<std::int64_t>(power) : static_cast<std::int64_t>(power);
  }
  if (!round_decimal(digits, exponent, value)) return nullptr;
  value *=
      static_cast<T>(1 - 2 * static_cast<int>(negative));  // a branch would often be mispredicted
  return at;
}

}  // namespace dsl::detail::io
