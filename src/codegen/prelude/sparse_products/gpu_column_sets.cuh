// The distinct columns among a row's terms, gathered in shared memory and listed in order.
#pragma once

#include "codegen/prelude/sparse_products/gpu_terms.cuh"
#include "codegen/prelude/sparse_products/product_pattern_abi.hpp"

namespace dsl::detail::prelude {

// What a block's teams share out. `I` is the type of the columns of `b`.
template <class I>
struct SetMemory {
  static constexpr int keys_per_thread = 3 * hashed_bytes_per_thread / sizeof(I);

  Unsigned<I> keys[threads_per_block * keys_per_thread];
  unsigned found[threads_per_block / Octet::size];
  TermTable<I> terms;
};

inline Range entries_of(const GpuCsr& pattern, long row) {
  return {pattern.offsets[row], pattern.offsets[row + 1]};
}

// Row `i` of a product.
template <class I>
struct ProductRow {
  ProductRow(const ProductPatternArguments& of, long row)
      : args(of), i(row), named(entries_of(of.a, row)), cols(wanted_columns()) {}

  Range wanted_columns() const {
    const auto on_diagonal = [&](long diagonal) {
      return diagonal <= -i ? 0 : diagonal >= args.cols - i ? args.cols : i + diagonal;
    };
    const long first = on_diagonal(args.lowest);
    const long last = args.highest >= args.cols ? args.cols : on_diagonal(args.highest + 1);
    const bool keeps_nothing = args.keep.offsets.data && args.keep.length(i) == 0;
    return {first, last < first || keeps_nothing ? first : last};
  }

  bool is_masked() const { return args.keep.offsets.data || args.drop.offsets.data; }
  bool passes_masks(long col) const {
    return (!args.keep.offsets.data || args.keep.find(i, col) >= 0) &&
           (!args.drop.offsets.data || args.drop.find(i, col) < 0);
  }

  // The entries of `b` that an entry of `a` multiplies.
  Range supplied_by(long entry, Range within) const {
    return entries_within((const I*)args.b.offsets.data, (const I*)args.b.columns.data,
                          args.a.columns[entry], within);
  }
  I supplied_column(long entry) const { return ((const I*)args.b.columns.data)[entry]; }

  // Calls `take(col)` in some thread for each term, and then the team meets. Returns false, and
  // soon stops, if a call does.
  template <class Team, class Take>
  bool for_terms(TermTable<I>& table, Range within, Take take) const {
    using RowTerms = Terms<Team, I>;
    for (long first = named.first; first < named.last; first += Team::size) {
      const long entry = first + Team::lane();
      const RowTerms terms(table, entry < named.last ? supplied_by(entry, within) : Range{});
      bool goes_on = true;
      for (Unsigned<I> base = 0; goes_on && base < terms.count; base += RowTerms::in_flight) {
        Slice<I, terms_in_flight> loaded;
#pragma unroll
        for (int n = 0; n < terms_in_flight; ++n) {
          const Unsigned<I> term = RowTerms::own_term(base, n);
          loaded[n] = term < terms.count
                          ? supplied_column(terms.entry_of(term, terms.source_of(term)))
                          : -1;
        }
#pragma unroll
        for (int n = 0; n < terms_in_flight; ++n)
          goes_on = goes_on && (loaded[n] < 0 || take(loaded[n]));
      }
      if (meet_and_vote<Team>(!goes_on)) return false;
    }
    return true;
  }

  const ProductPatternArguments& args;
  long i;
  Range named;  // the entries of `a`
  Range cols;
};

// A hash table that is at most half full, and a list of its keys in the order that they came.
template <class Team, class I>
struct HashedColumns {
  using Key = Unsigned<I>;
  static constexpr int capacity = SetMemory<I>::keys_per_thread / 3 * Team::size;
  static constexpr Key vacant = ~Key(0);
  static constexpr int overflowed = -1;

  explicit HashedColumns(SetMemory<I>& shared)
      : memory(shared),
        keys(shared.keys + first_thread_of<Team>() * SetMemory<I>::keys_per_thread),
        slots(keys + capacity),
        found(shared.found + first_thread_of<Team>() / Octet::size) {}

  // Returns how many there are, which is known to be at most `bound`, or else `overflowed`.
  int gather(const ProductRow<I>& row, Range within, long bound) {
    slot_bits = 32 - __clz(2 * int(smaller_of(bound, capacity)) - 1);
    for (int slot = Team::lane(); slot < 1 << slot_bits; slot += Team::size) slots[slot] = vacant;
    if (Team::leads()) *found = 0;
    const bool fits = row.template for_terms<Team>(
        memory.terms, within, [&](I col) { return !row.passes_masks(col) || insert(col); });
    count = fits ? int(*found) : overflowed;
    Team::sync();
    return count;
  }

  // Each thread stops after one key too many, so a vacant slot always remains.
  bool insert(Key key) const {
    constexpr int key_bits = 8 * sizeof(Key);
    constexpr Key golden_ratio = Key(0x9e3779b97f4a7c15ULL >> (64 - key_bits));
    for (unsigned slot = key * golden_ratio >> (key_bits - slot_bits);;
         slot = (slot + 1) & ((1U << slot_bits) - 1)) {
      const Key held = atomicCAS(slots + slot, vacant, key);
      if (held == key) return true;
      if (held == vacant) break;
    }
    const unsigned place = atomicAdd(found, 1U);
    if (place < capacity) keys[place] = key;
    return place < capacity;
  }

  void list(const GpuCsr& result, long first_entry) const {
    sort();
    for (int n = Team::lane(); n < count; n += Team::size)
      result.columns.set(first_entry + n, keys[n]);
    Team::sync();
  }

  // Bitonic, in the form whose comparisons all go one way, so that any count will do.
  void sort() const {
    for (int run = 1; run < count; run *= 2) {
      for (int distance = run; distance > 0; distance /= 2) {
        const int to_partner = distance == run ? 2 * run - 1 : distance;
        for (int pair = Team::lane();; pair += Team::size) {
          const int low = 2 * pair - (pair & (distance - 1)), high = low ^ to_partner;
          if (low >= count) break;
          if (high >= count) continue;
          const Key left = keys[low], right = keys[high];
          if (right < left) keys[low] = right, keys[high] = left;
        }
        Team::sync();
      }
    }
  }

  SetMemory<I>& memory;
  Key *keys, *slots;
  unsigned* found;
  int slot_bits = 0, count = 0;
};

// A bit for each column of a range, in all of a block's memory. Each thread reads back a run of
// words, whose length is odd to keep the threads on different banks.
template <class I>
struct MarkedColumns {
  using Word = Unsigned<I>;
  static constexpr int word_bits = 8 * sizeof(Word);
  static constexpr long capacity = 8 * sizeof(SetMemory<I>::keys);

  MarkedColumns(SetMemory<I>& shared, Range range) : memory(shared), within(range) {
    const int words = int(within.size() + word_bits - 1) / word_bits;
    const int each = (words + Block::size - 1) / Block::size | 1;
    first_word = Block::lane() * each;
    last_word = first_word + each < words ? first_word + each : words;
  }

  // Returns how many there are.
  int gather(const ProductRow<I>& row) {
    Word* const words = memory.keys;
    for (int word = first_word; word < last_word; ++word) words[word] = 0;
    row.template for_terms<Block>(memory.terms, within, [&](I col) {
      const unsigned place = unsigned(col - within.first);
      atomicOr(words + place / word_bits, Word(1) << place % word_bits);
      return true;
    });
    if (row.is_masked()) {
      for_own_columns([&](int word, int bit, long col) {
        if (!row.passes_masks(col)) words[word] ^= Word(1) << bit;
      });
    }
    int own = 0;
    for (int word = first_word; word < last_word; ++word) own += __popcll(words[word]);
    before_own = running_sum<Block>(own) - own;
    return from_last_lane<Block>(before_own + own);
  }

  void list(const GpuCsr& result, long first_entry) const {
    long entry = first_entry + before_own;
    for_own_columns([&](int, int, long col) { result.columns.set(entry++, col); });
    Block::sync();
  }

  template <class Visit>
  void for_own_columns(Visit visit) const {
    for (int word = first_word; word < last_word; ++word) {
      for (Word bits = memory.keys[word]; bits != 0; bits &= bits - 1) {
        const int bit = __ffsll(bits) - 1;
        visit(word, bit, within.first + (word * word_bits + bit));
      }
    }
  }

  SetMemory<I>& memory;
  Range within;
  int first_word, last_word, before_own = 0;
};

}  // namespace dsl::detail::prelude
