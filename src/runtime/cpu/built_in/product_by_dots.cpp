// One dot product of two sparse rows for each entry of a mask.
#include <algorithm>
#include <bit>
#include <optional>

#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/patterns/products/row_pairs.hpp"

namespace dsl::detail {
namespace {

/// Nothing if the rows share no column. Matches are marked first and multiplied afterwards, as a
/// branch on each probe would often be mispredicted.
template <class T, class I>
[[gnu::noinline]] std::optional<double> dot_with_held(const HeldRow& held,
                                                      EntryValues<T> held_values, const I* columns,
                                                      EntryValues<T> values, Index first,
                                                      Index last) {
  double sum = 0;
  bool met = false;
  for (; first < last && columns[first] <= held.last_column(); first += bits_per_word) {
    const Index end = std::min(first + bits_per_word, last);
    for (Index entry = first; entry < end; entry += 64 / Index{sizeof(T)})
      __builtin_prefetch(&values[entry]);
    Bits matches = 0;
#pragma GCC unroll 4
    for (Index entry = end - 1; entry >= first; --entry)
      matches = 2 * matches + held.has(columns[entry]);
    met = met || matches != 0;
    for (; matches != 0; matches &= matches - 1) {
      const Index entry = first + std::countr_zero(matches);
      sum += static_cast<double>(held_values[held.entry_at(columns[entry])]) * values[entry];
    }
  }
  return met ? std::optional(sum) : std::nullopt;
}

/// The same, where every term is `term`.
template <class I>
std::optional<double> count_in_held(const HeldRow& held, double term, const I* columns, Index first,
                                    Index last) {
  constexpr Index stretch = 8;
  Index count = 0;
  for (; first + stretch <= last && columns[first] <= held.last_column(); first += stretch) {
#pragma GCC unroll 8
    for (Index entry = first; entry < first + stretch; ++entry) count += held.has(columns[entry]);
  }
  if (first + stretch > last) {
    for (; first < last; ++first) count += held.has(columns[first]);
  }
  return count > 0 ? std::optional(0.0 + static_cast<double>(count) * term) : std::nullopt;
}

/// The value of all the entries, if they have one.
template <class T>
std::optional<double> only_value(EntryValues<T> values, Index entries) {
  for (Index entry = 0; entry < entries; ++entry) {
    if (values[entry] != values[0]) return {};
  }
  return entries > 0 ? std::optional<double>(values[0]) : std::nullopt;
}

template <class T>
class ProductByDots final : public BoundStep {
 public:
  explicit ProductByDots(const StepContext& context)
      : operands_(context.operands),
        sums_(context.form<SparseBySparse>().method == SparseBySparse::Method::summed_dots),
        pairs_(*operands_[0].pattern, *operands_[1].pattern, *operands_[2].pattern) {}

  void run() override {
    double total = 0;
    for (Index batch = 0; batch < operands_[2].shape.batch; ++batch) {
      const EntryValues<T> a(operands_[0], batch), x(operands_[1], batch),
          at_mask(operands_[2], batch);
      const std::optional<double> term = only_term(a, x);
      total += pairs_.sum([&](const RowPairs::Pair& pair, const auto& probing) {
        const Index first = probing.offsets[pair.probing_row],
                    last = probing.offsets[pair.probing_row + 1];
        const std::optional<double> dot =
            term ? count_in_held(pair.held, *term, probing.columns, first, last)
                 : dot_with_held(pair.held, pair.holds_a ? a : x, probing.columns,
                                 pair.holds_a ? x : a, first, last);
        if (sums_)
          return dot ? *dot * at_mask[at_mask.stride == 0 ? 0 : pairs_.mask_entry(pair)] : 0.0;
        at_mask[pairs_.mask_entry(pair)] = static_cast<T>(dot.value_or(0));
        return 0.0;
      });
    }
    if (sums_) *operands_.back().template as<T>() = static_cast<T>(total);
  }

  Index workspace_bytes() const override { return pairs_.scratch_bytes(); }

 private:
  /// An unweighted graph needs no value read. The term must have so few digits that its sums are
  /// exact, and counting then gives the bits that adding would.
  std::optional<double> only_term(EntryValues<T> a, EntryValues<T> x) const {
    constexpr Index most_exact_terms = Index{1} << 29;
    constexpr Bits digits_past_a_float = most_exact_terms - 1;
    const Index entries = operands_[0].pattern->entries();
    // Under a small mask, looking at every value would cost more than the product.
    if (entries + operands_[1].pattern->entries() > 32 * operands_[2].pattern->entries()) return {};
    const std::optional<double> of_a = only_value(a, entries);
    const std::optional<double> of_x =
        of_a ? only_value(x, operands_[1].pattern->entries()) : std::nullopt;
    if (!of_a || !of_x || operands_[0].pattern->longest_row() > most_exact_terms) return {};
    const double term = *of_a * *of_x;
    return (std::bit_cast<Bits>(term) & digits_past_a_float) == 0 ? std::optional(term)
                                                                  : std::nullopt;
  }

  /// The third is the result, or else the weights of the sum, which is the fourth.
  std::span<const BoundOperand> operands_;
  bool sums_;
  RowPairs pairs_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_product_by_dots(const StepContext& context) {
  return with_compute_type(context.operands.back().dtype,
                           [&]<class T>(T) -> std::unique_ptr<BoundStep> {
                             return std::make_unique<ProductByDots<T>>(context);
                           });
}

}  // namespace dsl::detail
