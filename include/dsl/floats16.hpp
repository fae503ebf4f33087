// The 16-bit element types. They are for storage: tensors of them compute in `float`.
#pragma once

#include <cstdint>
#include <type_traits>

#include "dsl/detail/types.hpp"

namespace dsl {
namespace detail {

std::uint16_t nearest_16_bits(DType dtype, double value);
float value_of_16_bits(DType dtype, std::uint16_t bits);

template <class Derived, DType Format>
class Float16 {
 public:
  /// Left uninitialized, as a `float` is.
  Float16() = default;

  /// Rounds once, to nearest even. Too large a number becomes an infinity.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  explicit Float16(Number number) : bits_(nearest_16_bits(Format, static_cast<double>(number))) {}

  /// Exact.
  explicit operator float() const { return value_of_16_bits(Format, bits_); }
  explicit operator double() const { return value_of_16_bits(Format, bits_); }

  /// As it is in memory.
  std::uint16_t bits() const { return bits_; }
  static Derived from_bits(std::uint16_t bits) {
    Derived number;
    number.bits_ = bits;
    return number;
  }

  /// By value: NaN equals nothing, and the two zeros are equal.
  friend bool operator==(Derived a, Derived b) { return float{a} == float{b}; }

 private:
  std::uint16_t bits_;
};

}  // namespace detail

/// The range of `float`, with 8 significant bits.
struct bfloat16 : detail::Float16<bfloat16, detail::DType::bf16> {
  using Float16::Float16;
};

/// IEEE 754's binary16: 11 significant bits, and numbers up to 65,504.
struct half : detail::Float16<half, detail::DType::f16> {
  using Float16::Float16;
};

namespace detail {

template <>
struct ElementCode<bfloat16> : std::integral_constant<DType, DType::bf16> {};
template <>
struct ElementCode<half> : std::integral_constant<DType, DType::f16> {};

template <class T>
concept Is16Bit = std::is_same_v<T, bfloat16> || std::is_same_v<T, half>;

template <class T>
struct FromAnyNumber : T {
  FromAnyNumber(T number) : T(number) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  FromAnyNumber(Number number) : T(number) {}
};

/// A parameter that takes a `T`, or a plain number in place of a 16-bit one.
template <class T>
using NumberFor = std::conditional_t<Is16Bit<T>, FromAnyNumber<T>, T>;

}  // namespace detail
}  // namespace dsl
