#include "ir/sweep.hpp"

#include <algorithm>

namespace dsl::detail {
namespace {

void drop_unused_values(Sweep& sweep) {
  std::vector<bool> used(sweep.values.size());
  for (const Store& store : sweep.stores) used[store.value] = true;
  for (const ColumnSum& sum : sweep.column_sums) used[sum.value] = true;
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
  for (ColumnSum& sum : sweep.column_sums) sum.value = renumbered[sum.value];
}

int append(std::vector<Partial>& partials, Partial partial) {
  partial.offset = record_width(partials);
  partials.push_back(partial);
  return static_cast<int>(partials.size()) - 1;
}

}  // namespace

bool Sweep::has_row_results() const {
  return !tile_partials.empty() || std::ranges::any_of(stores, [](const Store& store) {
    return store.span.level == Level::row || store.span.level == Level::features;
  });
}

Index Sweep::widest() const {
  Index width = 1;
  for (const Value& value : values) width = std::max(width, value.span.width);
  for (const Store& store : stores) width = std::max(width, store.span.width);
  for (const Partial& partial : tile_partials) width = std::max(width, partial.width);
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
    sum.partial = append(sweep.tile_partials, {Monoid::sum, 0, sum.width});
  }
}

}  // namespace dsl::detail
