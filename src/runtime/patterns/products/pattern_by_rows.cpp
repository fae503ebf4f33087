// Each row of the product is the union of the rows of `b` that a row of `a` names. It is found
// twice: to count it, and then to list it where it belongs.
#include <bit>
#include <numeric>

#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/products/product_pattern.hpp"
#include "runtime/patterns/products/word_set.hpp"
#include "runtime/patterns/shifted_rows.hpp"

namespace dsl::detail {
namespace {

/// Packing `b` takes a few passes over it, and memory.
constexpr double packing_pays_from_reads = 8;

/// A thread may always have a bitmap of this many words, and more if the operands dwarf it.
constexpr Index always_affordable_words = 1 << 15;
constexpr Index entries_per_affordable_word = 16;

/// A few terms do not repay clearing a large bitmap.
constexpr double most_words_for_each_term = 8, most_marks_for_each_term = 64;

template <class I>
struct PlainRows {
  template <class Add>
  void supply(Index row, const Add& add) const {
    for (const I col : std::span(columns + offsets[row], columns + offsets[row + 1]))
      add(word_of(col), bit_of(col));
  }

  const I* offsets;
  const I* columns;
};

/// Rows as words of bits. The long rows, which most terms come from, shrink the most.
class PackedRows {
 public:
  explicit PackedRows(const Pattern& pattern) : offsets_(pattern.rows() + 1) {
    const auto for_entries = [&](const auto& visit) {
      parallel_for_each(pattern.rows(), static_cast<double>(pattern.entries()), [&](Index row) {
        Index place = -1;
        for (Index entry = pattern.begin(row), previous = -1; entry < pattern.end(row); ++entry) {
          const Index col = pattern.column(entry);
          place += std::exchange(previous, word_of(col)) != word_of(col) ? 1 : 0;
          visit(row, place, col);
        }
      });
    };
    for_entries([&](Index row, Index place, Index) { offsets_[row + 1] = place + 1; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    words_.resize(offsets_.back());
    for_entries([&](Index row, Index place, Index col) {
      Word& word = words_[offsets_[row] + place];
      word = {word_of(col), word.bits | bit_of(col)};
    });
  }

  template <class Add>
  void supply(Index row, const Add& add) const {
    for (const Word& word :
         std::span(words_.data() + offsets_[row], words_.data() + offsets_[row + 1]))
      add(word.index, word.bits);
  }

 private:
  struct Word {
    Index index;
    Bits bits;
  };

  std::vector<Index> offsets_;
  std::vector<Word> words_;
};

Index terms_in_row(const Pattern& a, const Pattern& b, Index i) {
  Index terms = 0;
  for (Index entry = a.begin(i); entry < a.end(i); ++entry) terms += b.length(a.column(entry));
  return terms;
}

class RowUnions {
 public:
  RowUnions(const PatternRequest& request, const Pattern& a, const Pattern& b,
            const ProductFilter& filter)
      : builder_(request),
        a_(a),
        b_(b),
        filter_(filter),
        whole_(filter.admits_all(request.rows, request.cols)),
        terms_(estimated_terms(a, b)),
        workers_(workers_for(4 * (terms_ + static_cast<double>(a.rows())))) {}

  PatternPtr build() {
    const bool marks_pay = static_cast<double>(b_.cols()) <= most_marks_for_each_term * terms_;
    if (a_.rows() == 1 && filter_.keep == nullptr && marks_pay)
      return product_of_frontier(builder_.request, a_, b_, filter_, terms_);
    if (terms_ >= packing_pays_from_reads * static_cast<double>(b_.entries() + b_.rows())) {
      build_from(PackedRows(b_));
    } else {
      b_.columns().visit([&]<class I>(const I* columns) {
        build_from(PlainRows<I>{b_.offsets().as<I>(), columns});
      });
    }
    return builder_.finished();
  }

 private:
  template <class Rows>
  void build_from(const Rows& rows) {
    const Index affordable = always_affordable_words +
                             (a_.entries() + b_.entries()) / entries_per_affordable_word / workers_;
    const Index words = words_for(b_.cols());
    const bool bitmap_pays = static_cast<double>(words) / most_words_for_each_term <= terms_;
    bitmap_pays && (words <= affordable) ? build_in<WordSet<false>>(rows)
                                         : build_in<WordSet<true>>(rows);
  }

  template <class Set, class Rows>
  void build_in(const Rows& rows) {
    std::vector<Set> sets(workers_);
    const Chunks chunks(a_.rows());
    const auto shifted = whole_ ? shifted_rows(a_, b_) : nullptr;
    const auto for_rows = [&](const auto& compute, const auto& repeat) {
      parallel_for_chunks(chunks, workers_, [&](int worker, Index chunk) {
        for_runs(shifted.get(), chunks.first(chunk), chunks.last(chunk),
                 [&](Index first, Index last) {
                   compute(sets[worker], first);
                   if (last > first + 1) repeat(first, last);
                 });
      });
    };
    for_rows([&](Set& set, Index i) { builder_.set_count(i, count_row(set, rows, i)); },
             [&](Index first, Index last) {
               const Index count = builder_.offsets[first + 1];
               for (Index i = first + 1; i < last; ++i) builder_.set_count(i, count);
             });
    builder_.allocate_counted_entries();

    builder_.columns.visit([&]<class I>(const I* columns) {
      const I* const offsets = builder_.offsets.as<I>();
      I* const listed = const_cast<I*>(columns);
      for_rows(
          [&](Set& set, Index i) {
            if (offsets[i] < offsets[i + 1]) list_row(set, rows, i, listed + offsets[i]);
          },
          [&](Index first, Index last) {
            const Index length = offsets[first + 1] - offsets[first];
            for (Index entry = offsets[first + 1], end = offsets[last]; entry < end; ++entry)
              listed[entry] = listed[entry - length] + 1;
          });
    });
  }

  template <bool Hashed, class Rows>
  void unite(WordSet<Hashed>& set, const Rows& rows, Index i) const {
    set.reserve(Hashed ? terms_in_row(a_, b_, i) : 0, words_for(b_.cols()));
    a_.columns().visit([&](const auto* inner) {
      set.fill([named = std::span(inner + a_.begin(i), inner + a_.end(i)), &rows](const auto& add) {
        for (const Index k : named) rows.supply(k, add);
      });
    });
  }

  Bits admitted(Index i, Index word, Bits bits) const {
    return whole_ ? bits : bits & filter_.admitted(i, word);
  }

  template <class Set, class Rows>
  Index count_row(Set& set, const Rows& rows, Index i) const {
    if (whole_ && a_.length(i) <= 1) return terms_in_row(a_, b_, i);
    if (filter_.keep != nullptr && filter_.keep->length(i) == 0) return 0;
    unite(set, rows, i);
    Index count = 0;
    set.drain([&](Index word, Bits bits) { count += count_of(admitted(i, word, bits)); });
    return count;
  }

  template <class Set, class Rows, class I>
  void list_row(Set& set, const Rows& rows, Index i, I* next) const {
    if (whole_ && a_.length(i) == 1) {
      const Index k = a_.column(a_.begin(i));
      for (Index entry = b_.begin(k); entry < b_.end(k); ++entry)
        *next++ = static_cast<I>(b_.column(entry));
      return;
    }
    unite(set, rows, i);
    set.sort();
    set.drain([&](Index word, Bits bits) {
      for (bits = admitted(i, word, bits); bits != 0; bits &= bits - 1) {
        *next++ = static_cast<I>(word * bits_per_word + std::countr_zero(bits));
      }
    });
  }

  PatternBuilder builder_;
  const Pattern &a_, &b_;
  const ProductFilter& filter_;
  const bool whole_;
  const double terms_;
  const int workers_;
};

}  // namespace

double estimated_terms(const Pattern& a, const Pattern& b) {
  constexpr Index samples = 4093;
  const Index step = a.entries() / samples + 1;
  double terms = 0;
  for (Index entry = 0; entry < a.entries(); entry += step)
    terms += static_cast<double>(b.length(a.column(entry)));
  return terms * static_cast<double>(step);
}

PatternPtr product_by_rows(const PatternRequest& request, const Pattern& a, const Pattern& b,
                           const ProductFilter& filter) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->product_by_rows(request, a, b, filter);
  if (b.cols() == 1 && a.entries() > a.cols() + a.rows()) {
    if (PatternPtr pushed = product_with_frontier(request, a, b, filter)) return pushed;
  }
  return RowUnions(request, a, b, filter).build();
}

}  // namespace dsl::detail
