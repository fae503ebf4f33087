// A product over a semiring whose right factor is dense.
#include "runtime/cpu/built_in/semiring_terms.hpp"
#include "runtime/cpu/loops.hpp"

namespace dsl::detail {
namespace {

/// A dense row of the result takes its terms this many columns at a time.
constexpr Index semiring_panel = 128;

template <class T, class TermsOf>
void reduce_row(const TermsOf terms, const StoredRow<T>& row, const StoredRow<T>& result, Index i,
                bool by_panels) {
  using Combiner = typename TermsOf::Combiner;
  using Total = TotalOf<T, TermsOf>;
  const auto position = [i](const StoredRow<T>& of, Index at) -> typename TermsOf::Position {
    if (of.pattern == nullptr) return {i, at};
    return {of.first_entry + at, 0};
  };
  const Index width = by_panels ? semiring_panel : 1;
  std::array<Total, semiring_panel> totals;
  for (Index first = 0; first < result.count; first += width) {
    const Index count = std::min(width, result.count - first), j = result.column(first);
    const auto at_result = position(result, first);
    std::fill_n(totals.begin(), count, static_cast<Total>(Combiner::identity));
    for (Index at = 0; at < row.count; ++at) {
      const auto at_a = position(row, at);
      const Index k = row.column(at);
#pragma omp simd
      for (Index c = 0; c < count; ++c) {
        totals[c] = Combiner::template combine<Total>(
            totals[c], terms(at_a, {k, j + c}, {at_result.i, at_result.j + c}));
      }
    }
    for (Index c = 0; c < count; ++c) result[first + c] = static_cast<T>(totals[c]);
  }
}

}  // namespace

void run_built_in(const built_in::SemiringProduct& kernel, Operands operands) {
  const BoundOperand &a = operands[0], &out = operands.back();
  const double work =
      2 * work_in(out) * (1 + work_in(a) / static_cast<double>(a.shape.batch * a.shape.rows));
  with_terms(kernel, out.dtype, [&]<class T, class TermsOf>(T, std::type_identity<TermsOf>) {
    for_each_row(out.shape, work, [&](Index batch, Index i) {
      const StoredRow<T> row(a, batch, i), result(out, batch, i);
      if (row.count > 0 || !kernel.empty_is_zero)
        return reduce_row(TermsOf(kernel.choice, operands, batch), row, result, i,
                          out.pattern == nullptr);
      for (Index at = 0; at < result.count; ++at) result[at] = 0;
    });
  });
}

}  // namespace dsl::detail
