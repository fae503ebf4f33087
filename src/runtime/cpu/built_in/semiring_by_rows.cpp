// A product of two sparse matrices over a semiring. A stretch of a row of the result takes its
// terms in the order of the inner index, so the cuts between stretches change no bits.
#include "runtime/cpu/built_in/semiring_terms.hpp"
#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/products/product_pattern.hpp"

namespace dsl::detail {
namespace {

/// A table with a word for each column is kept if there are at most this many for each term.
constexpr double most_tabled_columns_per_term = 32;
/// A row of the right factor that is this many times longer than the stretch is searched.
constexpr Index stretch_search_ratio = 16;
/// Rows of the right factor are asked for this many ahead.
constexpr Index semiring_row_lead = 8;
/// With few rows, each is cut so that every thread has a stretch of at least this length.
constexpr Index least_stretch = 256;

/// Some neighbouring stored elements of a row of the result.
struct Stretch {
  Index column(Index at) const {
    return pattern != nullptr ? pattern->column(first + at) : first + at;
  }

  const Pattern* pattern;
  Index i, first, count;  ///< `first` is an entry, or a dense row's column
};

struct StretchScratch {
  double* totals;  ///< one for each element, after one for the terms that are not wanted
  /// A word for each column: its total or, if terms need it, its place in `totals`. Null if the
  /// places are searched for.
  void* by_column;
};

template <class T, class TermsOf, class I>
class StretchProduct {
  using Combiner = typename TermsOf::Combiner;
  using Position = typename TermsOf::Position;

 public:
  StretchProduct(const TermsOf& terms, const Pattern& a, Csr<I> b, const Stretch& stretch)
      : terms_(terms), a_(a), b_(b), stretch_(stretch) {}

  void compute(const StretchScratch& scratch, const StoredElements<T>& out) const {
    const Stretch& own = stretch_;
    if (own.pattern != nullptr && scratch.by_column != nullptr && !TermsOf::reads_result) {
      // What the columns that are not wanted add up to is never read.
      double* const totals = static_cast<double*>(scratch.by_column);
      for (Index at = 0; at < own.count; ++at) totals[own.column(at)] = Combiner::identity;
      add_terms(totals, [](Index col) { return col; });
      for (Index at = 0; at < own.count; ++at)
        out[position(at)] = static_cast<T>(totals[own.column(at)]);
      return;
    }
    std::fill_n(scratch.totals, own.count + 1, Combiner::identity);
    if (own.pattern == nullptr) {
      add_terms(scratch.totals, [first = own.first](Index col) { return col - first + 1; });
    } else if (auto* const places = static_cast<Index*>(scratch.by_column)) {
      for (Index at = 0; at < own.count; ++at) places[own.column(at)] = at + 1;
      add_terms(scratch.totals, [places](Index col) { return places[col]; });
      for (Index at = 0; at < own.count; ++at) places[own.column(at)] = 0;
    } else {
      add_terms(scratch.totals, [&](Index col) {
        const Index entry = own.pattern->find(own.i, col);
        return entry < 0 ? 0 : entry - own.first + 1;
      });
    }
    for (Index at = 0; at < own.count; ++at)
      out[position(at)] = static_cast<T>(scratch.totals[at + 1]);
  }

 private:
  Position position(Index at) const {
    if (stretch_.pattern == nullptr) return {stretch_.i, stretch_.first + at};
    return {stretch_.first + at, 0};
  }

  template <class PlaceOf>
  void add_terms(double* totals, const PlaceOf place_of) const {
    const TermsOf terms = terms_;
    const Index lowest = stretch_.column(0), highest = stretch_.column(stretch_.count - 1);
    for (Index entry = a_.begin(stretch_.i), end = a_.end(stretch_.i); entry < end; ++entry) {
      if (entry + semiring_row_lead < end) {
        const Index later = b_.offsets[a_.column(entry + semiring_row_lead)];
        __builtin_prefetch(b_.columns + later);
        __builtin_prefetch(&terms.b[{later, 0}]);
      }
      const std::span<const I> row = b_.row(a_.column(entry));
      const I *first = row.data(), *last = first + row.size();
      if (first != last && *first < lowest) first = std::lower_bound(first, last, lowest);
      const auto add = [&](const I* col) {
        const Index place = place_of(*col);
        const T term =
            terms({entry, 0}, {col - b_.columns, 0}, position(std::max<Index>(place - 1, 0)));
        totals[place] = Combiner::template combine<double>(totals[place], term);
      };
      if (last - first <= stretch_search_ratio * stretch_.count) {
        for (; first != last && *first <= highest; ++first) add(first);
        continue;
      }
      for (Index at = 0; at < stretch_.count; ++at) {
        first = std::lower_bound(first, last, stretch_.column(at));
        if (first != last && *first == stretch_.column(at)) add(first);
      }
    }
  }

  TermsOf terms_;
  const Pattern& a_;
  Csr<I> b_;
  Stretch stretch_;
};

class SemiringByRows final : public BoundStep {
 public:
  SemiringByRows(const built_in::SemiringProduct& kernel, Operands operands)
      : kernel_(kernel), operands_(operands), out_(operands.back()) {
    const Index entries = element_count(stored_shape(out_)) / out_.shape.batch;
    const Index longest = out_.pattern != nullptr ? out_.pattern->longest_row() : out_.shape.cols;
    const double terms = estimated_terms(*operands[0].pattern, *operands[1].pattern);
    workers_ = workers_for(4 * (terms + static_cast<double>(entries)));
    if (out_.shape.rows < workers_) cuts_ = std::clamp<Index>(longest / least_stretch, 1, workers_);
    totals_each_ = in_whole_lines((longest + 1) * Index{sizeof(double)});
    if (out_.pattern != nullptr &&
        static_cast<double>(workers_ * out_.shape.cols) <= most_tabled_columns_per_term * terms)
      by_column_each_ = in_whole_lines(out_.shape.cols * Index{sizeof(Index)});
    MemoryLimit().check(SemiringByRows::workspace_bytes(),
                        [] { return "the totals of a product"; });
    memory_ = allocate_host(SemiringByRows::workspace_bytes(), Contents::zeros);
  }

  void run() override {
    with_terms(kernel_, out_.dtype, [&]<class T, class TermsOf>(T, std::type_identity<TermsOf>) {
      visit_csr(*operands_[1].pattern, [&](const auto& b) {
        for (Index batch = 0; batch < out_.shape.batch; ++batch)
          compute<T>(TermsOf(kernel_.choice, operands_, batch), b, batch);
      });
    });
  }

  Index workspace_bytes() const override { return workers_ * (totals_each_ + by_column_each_); }

 private:
  template <class T, class TermsOf, class I>
  void compute(const TermsOf& terms, Csr<I> b, Index batch) const {
    const Chunks chunks(out_.shape.rows * cuts_);
    parallel_for_chunks(chunks, workers_, [&](int worker, Index chunk) {
      for (Index item = chunks.first(chunk); item < chunks.last(chunk); ++item) {
        if (const Stretch own = stretch(item); own.count > 0) {
          StretchProduct<T, TermsOf, I>(terms, *operands_[0].pattern, b, own)
              .compute(scratch_of(worker), {out_, batch});
        }
      }
    });
  }

  Stretch stretch(Index item) const {
    const Pattern* const pattern = out_.pattern;
    const Index i = item / cuts_, cut = item % cuts_;
    const Index length = pattern != nullptr ? pattern->length(i) : out_.shape.cols;
    const Index first = length * cut / cuts_;
    return {pattern, i, (pattern != nullptr ? pattern->begin(i) : 0) + first,
            length * (cut + 1) / cuts_ - first};
  }

  StretchScratch scratch_of(int worker) const {
    std::byte* const own =
        static_cast<std::byte*>(memory_.get()) + worker * (totals_each_ + by_column_each_);
    return {reinterpret_cast<double*>(own), by_column_each_ > 0 ? own + totals_each_ : nullptr};
  }

  const built_in::SemiringProduct& kernel_;
  Operands operands_;
  const BoundOperand& out_;
  int workers_ = 1;
  Index cuts_ = 1, totals_each_ = 0, by_column_each_ = 0;
  std::shared_ptr<void> memory_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_semiring_by_rows(const built_in::SemiringProduct& kernel,
                                                 const StepContext& context) {
  return std::make_unique<SemiringByRows>(kernel, context.operands);
}

}  // namespace dsl::detail
