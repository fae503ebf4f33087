#include "planner/fusion/sweep_values.hpp"

#include <algorithm>

namespace dsl::detail {
namespace {

using Code = Value::Code;

/// How many products and dropouts a row's scale is looked for beneath.
constexpr int scale_search_depth = 4;

Level joined(Level a, Level b) {
  const auto [low, high] = std::minmax(a, b);
  return low == Level::features && high == Level::entry ? Level::gathered : high;
}

}  // namespace

int SweepValues::add(Value value) {
  for (const int operand : value.operands) {
    value.phase = std::max(value.phase, values_[operand].phase);
  }
  if (value.reduces_entries() && value.relative_to == none) ++value.phase;
  values_.push_back(value);
  return static_cast<int>(values_.size()) - 1;
}

int SweepValues::map(Function function, const ValueIds& operands) {
  if (function == Function::copy) return operands[0];
  Level level = Level::uniform;
  for (const int operand : operands) level = joined(level, values_[operand].level);
  return add({.code = Code::map, .level = level, .operands = operands, .function = function});
}

int SweepValues::reduce(Monoid monoid, int operand, Span span) {
  if (span.level == Level::row) return operand;
  Value value{.code = Code::reduce,
              .level = Level::row,
              .operands = {operand},
              .monoid = monoid,
              .span = span};
  const auto form =
      monoid == Monoid::sum ? normalized_form(operand, scale_search_depth) : std::nullopt;
  if (!form) return add(value);
  value.operands = {form->weight};
  return map(Function::multiply, {add_sum(value, form->maximum), form->scale});
}

int SweepValues::total(Monoid monoid, int of_row) {
  return add({.code = Code::total, .level = Level::finish, .operands = {of_row}, .monoid = monoid});
}

int SweepValues::dot(int of_row, int gathered, Span features) {
  if (features.level == Level::row) return map(Function::multiply, {of_row, gathered});
  return add({.code = Code::dot,
              .level = Level::entry,
              .operands = {spread(of_row, Level::features), gathered},
              .span = features});
}

int SweepValues::accumulate(int weight, int gathered, Span features) {
  if (features.level == Level::row) {
    return reduce(Monoid::sum, map(Function::multiply, {weight, gathered}), {Level::entry});
  }
  Value value{.code = Code::accumulate,
              .level = Level::features,
              .operands = {spread(weight, Level::entry), gathered},
              .span = features};
  const auto form = normalized_form(weight, scale_search_depth);
  if (!form) return add(value);
  value.operands[0] = spread(form->weight, Level::entry);
  return map(Function::multiply, {add_sum(value, form->maximum), form->scale});
}

int SweepValues::accumulate(Monoid monoid, int gathered, Span features) {
  if (features.level == Level::row) return reduce(monoid, gathered, {Level::entry});
  return add({.code = Code::accumulate,
              .level = Level::features,
              .operands = {gathered},
              .monoid = monoid,
              .span = features});
}

int SweepValues::product(int of_row, Span inner, int operand, Span features) {
  return add({.code = Code::product,
              .level = Level::features,
              .operands = {spread(of_row, Level::features)},
              .access = {operand},
              .span = features,
              .inner = inner});
}

int SweepValues::run(const RowProgram& program, int row, Span span) {
  std::vector<int> ids;
  std::map<int, int> maximum_of_weight;
  for (const RowValue& value : program.values) {
    ValueIds operands;
    for (const int operand : value.operands) operands.push_back(ids[operand]);
    if (value.code == RowValue::Code::load) {
      ids.push_back(row);
    } else if (value.code == RowValue::Code::map) {
      ids.push_back(map(value.function, operands));
      const auto weight = maximum_of_weight.find(operands[0]);
      if (value.function == Function::multiply && weight != maximum_of_weight.end() &&
          program.values[value.operands[1]].per_row)
        normalized_[ids.back()] = {operands[0], operands[1], weight->second};
    } else if (value.relative_to != none && span.level == Level::entry) {
      const int maximum = maximum_of_weight[operands[0]] = ids[value.relative_to];
      ids.push_back(
          add_sum({.code = Code::reduce, .level = Level::row, .operands = operands, .span = span},
                  maximum));
    } else {
      ids.push_back(reduce(value.monoid, operands[0], span));
    }
  }
  return ids.back();
}

std::optional<SweepValues::Normalized> SweepValues::normalized_form(int id, int depth) {
  if (const auto found = normalized_.find(id); found != normalized_.end()) return found->second;
  const Value value = values_[id];
  if (depth == 0 || value.code != Code::map) return {};
  const bool either_side = value.function == Function::multiply;
  if (!either_side && value.function != Function::divide && value.function != Function::drop) {
    return {};
  }
  for (std::size_t side = 0; side < (either_side ? 2U : 1U); ++side) {
    std::optional<Normalized> form = normalized_form(value.operands[side], depth - 1);
    if (!form) continue;
    // The other operands must be final before the phase of that maximum begins.
    ValueIds operands = value.operands;
    const int phase = values_[form->maximum].phase;
    if (std::ranges::count_if(operands, [&](int of) { return values_[of].phase >= phase; }) > 1) {
      continue;
    }
    operands[side] = form->weight;
    form->weight = map(value.function, operands);
    return form;
  }
  return {};
}

int SweepValues::spread(int id, Level level) {
  return values_[id].level == level ? id
                                    : add({.code = Code::map, .level = level, .operands = {id}});
}

int SweepValues::add_sum(Value sum, int maximum) {
  sum.relative_to = maximum;
  return add(sum);
}

}  // namespace dsl::detail
