// A NaN's payload as text, so that even NaNs come back bit for bit.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace dsl::detail::io {

/// "nan(0x8000000000123)" gives the 52 bits of a double's fraction. A float's 23 are the top ones.
template <class T>
struct NanPayload {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int widening =
      std::numeric_limits<double>::digits - std::numeric_limits<T>::digits;
  static constexpr Bits fraction = (Bits{1} << (std::numeric_limits<T>::digits - 1)) - 1;
  /// That of a plain "nan".
  static constexpr std::uint64_t usual = std::uint64_t{1} << 51;

  static std::uint64_t of(T nan) {
    return std::uint64_t{std::bit_cast<Bits>(nan) & fraction} << widening;
  }

  static T applied_to(T nan, std::uint64_t payload) {
    const auto bits = static_cast<Bits>(payload >> widening & fraction);
    return bits == 0 ? nan : std::bit_cast<T>((std::bit_cast<Bits>(nan) & ~fraction) | bits);
  }
};

}  // namespace dsl::detail::io
