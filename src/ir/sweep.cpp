#include "ir/sweep.hpp"

#include <algorithm>
#include <bit>

namespace dsl::detail {
namespace {

constexpr Index least_capacity = 8;

void drop_unused_values(Sweep& sweep) {
  std::vector<bool> used(sweep.values.size());
  for (const Store& store : sweep.stores) used[store.value] = true;
  for (const ColumnSum& sum : sweep.column_sums) {
    used[sum.value] = true;
    if (sum.weights != none) used[sum.weights] = true;
  }
  for (std::size_t id = used.size(); id-- > 0;) {
    if (!used[id]) continue;
    for (const int operand : sweep.values[id].operands) used[operand] = true;
  }

  std::vector<int> renumbered(used.size(), none);
  std::vector<Value> kept;
  for (std::size_t id = 0; id < used.size(); ++id) {
    if (!used[id]) continue;
    renumbered[id] = static_cast<int>(kept.size());
    Value& value = kept.emplace_back(sweep.values[id]);
    for (int& operand : value.operands) operand = renumbered[operand];
    if (value.relative_to != none) value.relative_to = renumbered[value.relative_to];
  }
  sweep.values = std::move(kept);
  for (Store& store : sweep.stores) store.value = renumbered[store.value];
  for (ColumnSum& sum : sweep.column_sums) {
    sum.value = renumbered[sum.value];
    if (sum.weights != none) sum.weights = renumbered[sum.weights];
  }
}

int append(std::vector<Partial>& partials, Partial partial) {
  partial.offset = record_width(partials);
  partials.push_back(partial);
  return static_cast<int>(partials.size()) - 1;
}

}  // namespace

Index feature_capacity(Extent count) {
  const auto most = std::bit_ceil(static_cast<std::uint64_t>(count.bound()));
  return count == 1 ? 1 : std::max(static_cast<Index>(most), least_capacity);
}

bool Sweep::has_row_results() const {
  return !tile_partials.empty() || std::ranges::any_of(stores, [](const Store& store) {
    return store.span.level == Level::row || store.span.level == Level::features;
  });
}

bool Sweep::has_dense_product() const {
  return std::ranges::count(values, Value::Code::product, &Value::code) > 0 ||
         std::ranges::any_of(column_sums, [](const ColumnSum& sum) { return sum.weights != none; });
}

Span Sweep::features(Extent count) {
  const Span span = span_with(count);
  if (span.count == std::ssize(feature_counts)) {
    const Index most = span.width;
    feature_counts.push_back({count, in_blocks || most == least_capacity ? 1 : most / 2 + 1, most});
  }
  return span;
}

Span Sweep::span_with(Extent count) const {
  constexpr Index block_bytes = 256;
  const Index most = in_blocks ? block_bytes / size_of(dtype) : feature_capacity(count);
  if (!in_blocks && count == most) return {Level::features, most};
  const auto found = std::ranges::find(feature_counts, count, &FeatureCount::value);
  return {Level::features, most, static_cast<int>(found - feature_counts.begin())};
}

Index Sweep::widest() const {
  Index width = 1;
  for (const Value& value : values) width = std::max({width, value.span.width, value.inner.width});
  for (const Store& store : stores) width = std::max(width, store.span.width);
  for (const ColumnSum& sum : column_sums)
    width = std::max({width, sum.span.width, sum.weights_span.width});
  return width;
}

Index record_width(const std::vector<Partial>& partials) {
  return partials.empty() ? 0 : partials.back().offset + partials.back().width;
}

void complete(Sweep& sweep) {
  drop_unused_values(sweep);
  for (Value& value : sweep.values) {
    if (value.code == Value::Code::total) {
      value.partial = append(sweep.tile_partials, {value.monoid});
    } else if (value.reduces_entries()) {
      const int maximum =
          value.relative_to == none ? none : sweep.values[value.relative_to].partial;
      value.partial =
          append(sweep.piece_partials, {value.monoid, 0, value.span.width, value.phase, maximum});
      sweep.phases = std::max(sweep.phases, value.phase);
    }
  }
  for (const Store& store : sweep.stores) {
    if (store.span.level != Level::entry) continue;
    sweep.phases = std::max(sweep.phases, sweep.values[store.value].phase + 1);
  }
  for (ColumnSum& sum : sweep.column_sums) {
    sum.partial =
        append(sweep.tile_partials, {Monoid::sum, 0, sum.weights_span.width * sum.pitch()});
  }
}

}  // namespace dsl::detail
