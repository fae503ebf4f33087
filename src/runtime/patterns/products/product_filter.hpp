// Which positions of a product are wanted.
#pragma once

#include <algorithm>

#include "runtime/patterns/pattern.hpp"
#include "runtime/patterns/products/bits.hpp"

namespace dsl::detail {

/// A `ProductRecipe`'s conditions, with its patterns built.
struct ProductFilter {
  const Pattern* keep = nullptr;
  const Pattern* drop = nullptr;
  Index lowest = 0;
  Index highest = 0;

  bool admits_all(Index rows, Index cols) const {
    return keep == nullptr && drop == nullptr && lowest <= -rows && highest >= cols;
  }

  /// The wanted columns of row `i` within one word.
  Bits admitted(Index i, Index word) const {
    const Index diagonal = word * bits_per_word - i;  // of the word's first column
    if (diagonal > highest || diagonal + bits_per_word <= lowest) return 0;
    Bits bits = ~Bits{0};
    if (diagonal < lowest) bits <<= lowest - diagonal;
    if (diagonal + bits_per_word > highest)
      bits &= ~Bits{0} >> (diagonal + bits_per_word - 1 - highest);
    if (keep != nullptr) bits &= stored_bits(*keep, i, word);
    if (drop != nullptr) bits &= ~stored_bits(*drop, i, word);
    return bits;
  }

 private:
  static Bits stored_bits(const Pattern& pattern, Index i, Index word) {
    return pattern.columns().visit([&](const auto* columns) {
      Bits bits = 0;
      for (Index entry = pattern.lower_bound(i, word * bits_per_word), end = pattern.end(i);
           entry < end && word_of(columns[entry]) == word; ++entry)
        bits |= bit_of(columns[entry]);
      return bits;
    });
  }
};

}  // namespace dsl::detail
