// The union of some rows of a pattern, as words of bits. Reading it back in order sorts only the
// words, of which there are far fewer than columns.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "runtime/patterns/products/bits.hpp"

namespace dsl::detail {

/// A bitmap of all columns or, where that would be too large, a hash table of the words in use.
template <bool Hashed>
class alignas(64) WordSet {
 public:
  /// Makes room, while it is empty, for any `most_words` of `all_words`.
  void reserve(Index most_words, Index all_words) {
    Index slots = all_words;
    if constexpr (Hashed) {
      log_slots_ =
          static_cast<int>(std::bit_width(static_cast<Bits>(std::min(most_words, all_words)))) + 1;
      slots = Index{1} << log_slots_;
    }
    if (slots <= std::ssize(bits_)) return;
    bits_.resize(slots);
    used_.resize(slots + 1);
    Hashed ? words_.resize(slots) : summary_.resize(words_for(slots));
  }

  /// `supply(add)` calls `add(word, bits)` for all that goes in.
  template <class Supply>
  void fill(const Supply& supply) {
    Bits* const bits = bits_.data();
    Index* next_used = used_.data();
    supply([&](Index word, Bits more) {
      const Index slot = slot_for(word);
      const Bits before = bits[slot];
      bits[slot] = before | more;
      *next_used = slot;
      next_used += before == 0 ? 1 : 0;  // a branch here would often be mispredicted
    });
    used_count_ = next_used - used_.data();
  }

  void sort() {
    const std::span used(used_.data(), used_count_);
    if (Hashed || !sort_by_summary(used))
      std::ranges::sort(used, {}, [&](Index slot) { return word_in(slot); });
  }

  /// Calls `take(word, bits)` for each word, and leaves the set empty.
  template <class Take>
  void drain(const Take& take) {
    Bits* const bits = bits_.data();
    for (const Index slot : std::span(used_.data(), used_count_))
      take(word_in(slot), std::exchange(bits[slot], 0));
  }

 private:
  Index word_in(Index slot) const { return Hashed ? words_[slot] : slot; }

  /// Marks each word in a bitmap of words, and reads that in order, unless they are too far apart.
  bool sort_by_summary(std::span<Index> words) {
    constexpr Index most_scanned_for_each = 16;
    Index lowest = std::ssize(bits_), highest = 0;
    for (const Index word : words) {
      lowest = std::min(lowest, word);
      highest = std::max(highest, word);
    }
    if (word_of(highest - lowest) > most_scanned_for_each * std::ssize(words)) return false;
    Bits* const summary = summary_.data();
    for (const Index word : words) summary[word_of(word)] |= bit_of(word);
    Index* next = words.data();
    for (Index part = word_of(lowest); part <= word_of(highest); ++part) {
      for (Bits bits = std::exchange(summary[part], 0); bits != 0; bits &= bits - 1)
        *next++ = part * bits_per_word + std::countr_zero(bits);
    }
    return true;
  }

  Index slot_for(Index word) {
    if constexpr (!Hashed) return word;
    Index slot = hashed_slot(word, log_slots_);
    while (bits_[slot] != 0 && words_[slot] != word)
      slot = (slot + 1) & ((Index{1} << log_slots_) - 1);
    words_[slot] = word;
    return slot;
  }

  std::vector<Bits> bits_;
  std::vector<Bits> summary_;  ///< of a bitmap: a bit for each word, while sorting
  std::vector<Index> words_;   ///< in each slot of a hash table
  std::vector<Index> used_;    ///< slots
  Index used_count_ = 0;
  int log_slots_ = 0;
};

}  // namespace dsl::detail
