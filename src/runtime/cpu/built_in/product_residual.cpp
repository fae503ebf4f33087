// What a product lost to rounding: a word of a * b - c, at the positions that c stores.
#include "codegen/prelude/compensated.hpp"
#include "graph/sizes/matrix_size.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/loops.hpp"

namespace dsl::detail {
namespace {

using prelude::TripleSum;

/// Sums side by side, so that a loop over them vectorizes.
template <std::size_t Count>
struct TripleSums {
  void clear(Index count) {
    for (auto* words : {&high, &middle, &low}) std::fill_n(words->begin(), count, 0);
  }
  template <int Words>
  void add_product(Index at, double a, double b) {
    prelude::add_product<Words>(high[at], middle[at], low[at], a, b);
  }
  TripleSum operator[](Index at) const { return {high[at], middle[at], low[at]}; }

  std::array<double, Count> high, middle, low;
};

class ResidualRow {
 public:
  ResidualRow(const built_in::Residual& kernel, Operands operands, Index batch, Index i)
      : word_(kernel.word),
        words_(kernel.words),
        batch_(batch),
        b_(operands[1]),
        a_(operands[0], batch, i),
        rounded_(operands[2], batch, i),
        out_(operands[3], batch, i) {}

  void compute() const {
    words_ == 1 && a_.count <= longest_two_word_sum ? compute_in<2>() : compute_in<3>();
  }

 private:
  static constexpr Index ways = 8, panel = 128;

  template <int Words>
  void compute_in() const {
    if (b_.pattern == nullptr && (out_.pattern != nullptr || out_.count < ways / 2)) {
      for (Index at = 0; at < out_.count; ++at)
        out_[at] = dot<Words>(out_.column(at)).residual(rounded_[at], word_);
      return;
    }
    TripleSums<panel> sums;
    for (Index first = 0; first < out_.count; first += panel) {
      const Index count = std::min(panel, out_.count - first);
      sums.clear(count);
      for (Index term = 0; term < a_.count; ++term) add_row<Words>(sums, first, count, term);
      for (Index at = 0; at < count; ++at)
        out_[first + at] = sums[at].residual(rounded_[first + at], word_);
    }
  }

  template <int Words>
  TripleSum dot(Index j) const {
    const double* column = b_.as<double>() + b_.layout.at(batch_, 0, j);
    const auto partner = [&](Index term) { return column[a_.column(term) * b_.layout.row]; };
    TripleSum sum;
    Index term = 0;
    if (a_.count > longest_two_word_sum) {
      TripleSums<ways> sums = {};
      for (; term + ways <= a_.count; term += ways) {
        std::array<double, ways> partners;
        for (Index way = 0; way < ways; ++way) partners[way] = partner(term + way);
#pragma omp simd
        for (Index way = 0; way < ways; ++way)
          sums.add_product<Words>(way, a_[term + way], partners[way]);
      }
      for (Index way = 0; way < ways; ++way) sum.add(sums[way]);
    }
    for (; term < a_.count; ++term)
      prelude::add_product<Words>(sum.high, sum.middle, sum.low, a_[term], partner(term));
    return sum;
  }

  /// Adds one term to each of `count` results, from the row's `first`.
  template <int Words>
  void add_row(TripleSums<panel>& sums, Index first, Index count, Index term) const {
    const double weight = a_[term];
    const Index inner = a_.column(term);
    const StoredRow<double> row(b_, batch_, inner);
    if (b_.pattern == nullptr) {
#pragma omp simd
      for (Index at = 0; at < count; ++at) sums.add_product<Words>(at, weight, row[first + at]);
      return;
    }
    Index at = b_.pattern->lower_bound(inner, out_.column(first)) - row.first_entry;
    // The result has every position that a term reaches.
    for (Index place = 0; at < row.count && row.column(at) <= out_.column(first + count - 1);
         ++at) {
      if (out_.pattern == nullptr) place = row.column(at) - first;
      while (out_.column(first + place) < row.column(at)) ++place;
      sums.add_product<Words>(place, weight, row[at]);
    }
  }

  Index word_, words_, batch_;
  const BoundOperand& b_;
  StoredRow<double> a_, rounded_, out_;
};

#if defined(__x86_64__)
/// The same bits, without a call into the C library for each term.
[[gnu::target("avx2,fma"), gnu::flatten]] void compute_with_fma(const ResidualRow& row) {
  row.compute();
}
#endif

}  // namespace

void run_built_in(const built_in::Residual& kernel, Operands operands) {
  const BoundOperand &a = operands[0], &out = operands[3];
  const double work = 8 * work_in(a) * work_in(operands[1]) / static_cast<double>(a.shape.cols);
  for_each_row(out.shape, work + work_in(out), [&](Index batch, Index i) {
    const ResidualRow row(kernel, operands, batch, i);
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      return compute_with_fma(row);
#endif
    row.compute();
  });
}

}  // namespace dsl::detail
