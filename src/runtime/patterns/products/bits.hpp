// Columns as bits of 64-bit words.
#pragma once

#include <cstdint>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

using Bits = std::uint64_t;

inline constexpr Index bits_per_word = 64;

constexpr Index word_of(Index col) { return col >> 6; }
constexpr Bits bit_of(Index col) { return Bits{1} << (col & 63); }
constexpr Index words_for(Index cols) { return word_of(cols) + 1; }

/// The library is built for any processor, where `std::popcount` is a function call.
constexpr Index count_of(Bits bits) {
  bits -= (bits >> 1) & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333);
  return static_cast<Index>((((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >>
                            56);
}

/// A slot in a table of 2^`log_size`, by Fibonacci hashing.
constexpr Index hashed_slot(Index key, int log_size) {
  return static_cast<Index>((static_cast<Bits>(key) * 0x9e3779b97f4a7c15) >> (64 - log_size));
}

}  // namespace dsl::detail
