// One dot product of two sparse rows for each entry of a mask.
#include <algorithm>
#include <bit>
#include <optional>

#include "runtime/cpu/sparse_products.hpp"
#include "runtime/products/row_pairs.hpp"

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

template <class T>
class ProductByDots final : public BoundStep {
 public:
  explicit ProductByDots(const StepContext& context)
      : operands_(context.operands),
        sums_(context.step.operation.op == Op::masked_spgemm_sum),
        pairs_(*operands_[0].pattern, *operands_[1].pattern, *operands_[2].pattern) {}

  void run() override {
    double total = 0;
    for (Index batch = 0; batch < operands_[2].shape.batch; ++batch) {
      const EntryValues<T> a(operands_[0], batch), x(operands_[1], batch),
          at_mask(operands_[2], batch);
      total += pairs_.sum([&](const RowPairs::Pair& pair) {
        const Pattern& probing = pairs_.probing(pair);
        const std::optional<double> dot = probing.columns().visit([&](const auto* columns) {
          return dot_with_held(pair.held, pair.holds_a ? a : x, columns, pair.holds_a ? x : a,
                               probing.begin(pair.probing_row), probing.end(pair.probing_row));
        });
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
  /// The third is the result, or else the weights of the sum, which is the fourth.
  std::span<const BoundOperand> operands_;
  bool sums_;
  RowPairs pairs_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_product_by_dots(const StepContext& context) {
  if (context.operands.back().dtype == DType::f32)
    return std::make_unique<ProductByDots<float>>(context);
  return std::make_unique<ProductByDots<double>>(context);
}

}  // namespace dsl::detail
