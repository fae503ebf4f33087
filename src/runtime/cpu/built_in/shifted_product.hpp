// A run of rows of a sparse product whose terms all lie as the first row's do. They are listed
// once, and each result is then summed in a register.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "runtime/cpu/built_in/sparse_products.hpp"

namespace dsl::detail {

template <class T>
class ShiftedProduct {
 public:
  /// Fewer rows do not repay the listing.
  static constexpr Index least_rows = 12;

  ShiftedProduct(std::span<const BoundOperand> operands, Index batch)
      : a_(*operands[0].pattern),
        b_(*operands[1].pattern),
        c_(*operands[2].pattern),
        a_values_(operands[0], batch),
        b_values_(operands[1], batch),
        c_values_(operands[2], batch) {}

  /// Computes rows [first, last), unless they have too many terms.
  bool compute(Index first, Index last) {
    if (!list_terms(first)) return false;
    Index row = 0;
    for (; row + together <= last - first; row += together) sum_rows<together>(first, row);
    for (; row < last - first; ++row) sum_rows<1>(first, row);
    return true;
  }

 private:
  static constexpr int together = 4;
  static constexpr std::size_t most_terms = 1024;

  /// In the first row of the run.
  struct Term {
    Index result, inner;
    const T *a, *b;
    Index b_step;
  };

  bool list_terms(Index i) {
    count_ = 0;
    for (Index entry = a_.begin(i); entry < a_.end(i); ++entry) {
      const Index k = a_.column(entry);
      if (count_ + b_.length(k) > most_terms) return false;
      for (Index of_b = b_.begin(k); of_b < b_.end(k); ++of_b) {
        terms_[count_++] = {c_.find(i, b_.column(of_b)), k, &a_values_[entry], &b_values_[of_b],
                            b_.length(k) * b_values_.stride};
      }
    }
    std::ranges::sort(std::span(terms_.data(), count_), {},
                      [](const Term& term) { return std::pair(term.result, term.inner); });
    return true;
  }

  template <int Rows>
  void sum_rows(Index first, Index row) const {
    const Index a_step = a_.length(first) * a_values_.stride,
                c_step = c_.length(first) * c_values_.stride;
    for (const Term *term = terms_.data(), *end = term + count_; term != end;) {
      const Index result = term->result;
      std::array<double, Rows> sums = {};
      for (; term != end && term->result == result; ++term) {
        const T *a = term->a + row * a_step, *b = term->b + row * term->b_step;
        for (int u = 0; u < Rows; ++u)
          sums[u] += static_cast<double>(a[u * a_step]) * b[u * term->b_step];
      }
      T* const c = &c_values_[result] + row * c_step;
      for (int u = 0; u < Rows; ++u) c[u * c_step] = static_cast<T>(sums[u]);
    }
  }

  const Pattern &a_, &b_, &c_;
  EntryValues<T> a_values_, b_values_, c_values_;
  std::array<Term, most_terms> terms_;
  std::size_t count_ = 0;
};

}  // namespace dsl::detail
