// Each row of the result sums scaled rows of `b`: in a dense window over its columns if they lie
// close enough together, and else through a hash table of them.
#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include "runtime/cpu/built_in/shifted_product.hpp"
#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/patterns/products/bits.hpp"
#include "runtime/patterns/shifted_rows.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// A thread may always have a window of this many columns, and more if the matrices dwarf it.
constexpr Index always_affordable_window = 1 << 15;
constexpr Index entries_per_affordable_column = 16;

/// A result with few entries does not repay clearing a large window.
constexpr Index most_columns_per_entry = 64;

/// Under a mask, a row of `b` that is this many times longer than the result's is searched.
constexpr Index searching_pays_from_ratio = 16;

/// One thread's memory. Between rows, the sums are 0 unless a mask left terms in them.
struct RowScratch {
  double* sums;
  Index* places;  ///< the hash table: each column's place in the row plus 1, or 0
};

constexpr Index long_stretch = 12;

/// A row's columns differ, so four sums can be loaded before any is stored. Inlined, this loop
/// would run out of registers.
template <class T, class B, class SumFor>
[[gnu::noinline]] void add_long_stretch(double weight, const B* columns, const T* values,
                                        Index count, SumFor sum_for) {
  Index at = 0;
  for (; at + 4 <= count; at += 4) {
    double &s0 = sum_for(columns[at]), &s1 = sum_for(columns[at + 1]),
           &s2 = sum_for(columns[at + 2]), &s3 = sum_for(columns[at + 3]);
    const std::array<double, 4> sums = {s0 + weight * values[at], s1 + weight * values[at + 1],
                                        s2 + weight * values[at + 2], s3 + weight * values[at + 3]};
    s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
  }
  for (; at < count; ++at) sum_for(columns[at]) += weight * values[at];
}

template <class T, class B, class C>
class ProductRows {
 public:
  ProductRows(std::span<const BoundOperand> operands, Index batch, bool whole, Index window)
      : a_(*operands[0].pattern),
        b_offsets_(operands[1].pattern->offsets().as<B>()),
        b_columns_(operands[1].pattern->columns().as<B>()),
        c_offsets_(operands[2].pattern->offsets().as<C>()),
        c_columns_(operands[2].pattern->columns().as<C>()),
        a_values_(operands[0], batch),
        b_values_(operands[1], batch),
        c_values_(operands[2], batch),
        whole_(whole),
        window_(window) {}

  void compute(Index i, const RowScratch& scratch) const {
    const std::span<const C> wanted(c_columns_ + c_offsets_[i], c_columns_ + c_offsets_[i + 1]);
    if (wanted.empty()) return;
    if (whole_ && a_.length(i) == 1) return copy_scaled_row(i);
    wanted.back() - wanted.front() < window_ ? in_window(i, wanted, scratch.sums)
                                             : in_table(i, wanted, scratch);
  }

 private:
  /// The 0 gives a term of -0 the bits that a sum would.
  void copy_scaled_row(Index i) const {
    const double weight = a_values_[a_.begin(i)];
    for (Index entry = c_offsets_[i], source = b_offsets_[a_.column(a_.begin(i))];
         entry < c_offsets_[i + 1]; ++entry)
      c_values_[entry] = static_cast<T>(0 + weight * b_values_[source++]);
  }

  /// Adds each term of the row to `sum_for(column)`: all that are wanted, and others that lie
  /// between the first and last wanted column.
  template <class SumFor>
  void add_terms(Index i, std::span<const C> wanted, const SumFor& sum_for) const {
    for (Index entry = a_.begin(i), end = a_.end(i); entry < end; ++entry) {
      const double weight = a_values_[entry];
      const Index k = a_.column(entry);
      const B *first = b_columns_ + b_offsets_[k], *last = b_columns_ + b_offsets_[k + 1];
      if (!whole_) {
        first = std::lower_bound(first, last, wanted.front());
        last = std::upper_bound(first, last, wanted.back());
      }
      if (whole_ || last - first <= searching_pays_from_ratio * std::ssize(wanted)) {
        add_stretch(weight, first, last, sum_for);
        continue;
      }
      for (const C col : wanted) {
        first = std::lower_bound(first, last, col);
        if (first != last && *first == col) add_stretch(weight, first, first + 1, sum_for);
      }
    }
  }

  template <class SumFor>
  void add_stretch(double weight, const B* first, const B* last, const SumFor& sum_for) const {
    if (last - first >= long_stretch && b_values_.stride == 1) {
      return add_long_stretch(weight, first, &b_values_[first - b_columns_], last - first, sum_for);
    }
    for (; first != last; ++first) sum_for(*first) += weight * b_values_[first - b_columns_];
  }

  [[gnu::noinline]] void in_window(Index i, std::span<const C> wanted, double* sums) const {
    const Index start = wanted.front();
    if (!whole_) {
      for (const C col : wanted) sums[col - start] = 0;
    }
    add_terms(i, wanted, [=](Index col) -> double& { return sums[col - start]; });
    Index entry = c_offsets_[i];
    for (const C col : wanted)
      c_values_[entry++] = static_cast<T>(std::exchange(sums[col - start], 0));
  }

  void in_table(Index i, std::span<const C> wanted, const RowScratch& scratch) const {
    const int log_slots = static_cast<int>(std::bit_width(wanted.size())) + 1;
    const Index slots = Index{1} << log_slots;
    const auto place_for = [&](Index col) -> Index& {
      Index slot = hashed_slot(col, log_slots);
      while (scratch.places[slot] != 0 && wanted[scratch.places[slot] - 1] != col)
        slot = (slot + 1) & (slots - 1);
      return scratch.places[slot];
    };
    std::fill_n(scratch.places, slots, 0);
    for (Index place = 0; place < std::ssize(wanted); ++place) {
      place_for(wanted[place]) = place + 1;
      scratch.sums[place] = 0;
    }
    double unwanted = 0;
    add_terms(i, wanted, [&](Index col) -> double& {
      const Index place = place_for(col);
      return place != 0 ? scratch.sums[place - 1] : unwanted;
    });
    for (Index place = 0; place < std::ssize(wanted); ++place) {
      c_values_[c_offsets_[i] + place] = static_cast<T>(std::exchange(scratch.sums[place], 0));
    }
  }

  const Pattern& a_;
  const B *b_offsets_, *b_columns_;
  const C *c_offsets_, *c_columns_;
  EntryValues<T> a_values_, b_values_, c_values_;
  bool whole_;
  Index window_;
};

class ProductByRows final : public BoundStep {
 public:
  explicit ProductByRows(const StepContext& context)
      : operands_(context.operands), whole_(context.form<SparseBySparse>().all_terms) {
    const Pattern &a = *operands_[0].pattern, &b = *operands_[1].pattern,
                  &c = *operands_[2].pattern;
    workers_ = workers_for(4 * static_cast<double>(a.entries() + c.entries()));
    const Index affordable = always_affordable_window +
                             (b.entries() + c.entries()) / entries_per_affordable_column / workers_;
    window_ = std::min({c.cols(), affordable, most_columns_per_entry * c.entries()});
    if (whole_) shifted_ = shifted_rows(a, b);
    const Index longest = c.longest_row();
    sums_each_ = whole_lines_of(std::max(window_, longest));
    places_each_ = window_ < c.cols() ? whole_lines_of(4 * longest) : 0;
    memory_ = allocate_host(ProductByRows::workspace_bytes(), Contents::zeros);
  }

  void run() override {
    operands_[1].pattern->columns().visit([&]<class B>(const B*) {
      operands_[2].pattern->columns().visit([&]<class C>(const C*) {
        with_compute_type(operands_[2].dtype, [&]<class T>(T) { run_as<T, B, C>(); });
      });
    });
  }

  Index workspace_bytes() const override { return workers_ * (sums_each_ + places_each_) * 8; }

 private:
  static Index whole_lines_of(Index numbers) { return (numbers + 7) / 8 * 8; }

  template <class T, class B, class C>
  void run_as() const {
    auto* const sums = static_cast<double*>(memory_.get());
    auto* const places = reinterpret_cast<Index*>(sums + workers_ * sums_each_);
    const Chunks chunks(operands_[2].shape.rows);
    for (Index batch = 0; batch < operands_[2].shape.batch; ++batch) {
      parallel_for_chunks(chunks, workers_, [&](int worker, Index chunk) {
        const ProductRows<T, B, C> rows(operands_, batch, whole_, window_);
        ShiftedProduct<T> runs(operands_, batch);
        const RowScratch scratch{sums + worker * sums_each_, places + worker * places_each_};
        for_runs(shifted_.get(), chunks.first(chunk), chunks.last(chunk),
                 [&](Index first, Index last) {
                   if (last - first >= runs.least_rows && runs.compute(first, last)) return;
                   for (Index i = first; i < last; ++i) rows.compute(i, scratch);
                 });
      });
    }
  }

  std::span<const BoundOperand> operands_;
  bool whole_;
  int workers_ = 1;
  Index window_ = 0, sums_each_ = 0, places_each_ = 0;
  std::shared_ptr<void> memory_;
  std::shared_ptr<const RowMarks> shifted_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_product_by_rows(const StepContext& context) {
  return std::make_unique<ProductByRows>(context);
}

}  // namespace dsl::detail
