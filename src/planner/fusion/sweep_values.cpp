#include "planner/fusion/sweep_values.hpp"

#include <algorithm>

namespace dsl::detail {
namespace {

using Code = Value::Code;

/// How many products and dropouts a softmax's scale is looked for beneath.
constexpr int scale_search_depth = 4;

Level joined(Level a, Level b) {
  const auto [low, high] = std::minmax(a, b);
  return low == Level::lanes && high == Level::entry ? Level::gathered : high;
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

int SweepValues::reduce(Reduction reduction, int operand, Span span) {
  if (span.level == Level::row) return operand;
  Value value{.code = Code::reduce,
              .level = Level::row,
              .operands = {operand},
              .reduction = reduction,
              .span = span};
  const auto form =
      reduction == Reduction::sum ? normalized_form(operand, scale_search_depth) : std::nullopt;
  if (!form) return add(value);
  value.operands = {form->weight};
  return map(Function::multiply, {add_sum(value, form->maximum), form->scale});
}

int SweepValues::total(Reduction reduction, int of_row) {
  return add(
      {.code = Code::total, .level = Level::finish, .operands = {of_row}, .reduction = reduction});
}

int SweepValues::dot(int of_row, int gathered, Index width) {
  if (width == 1) return map(Function::multiply, {of_row, gathered});
  return add({.code = Code::dot,
              .level = Level::entry,
              .operands = {spread(of_row, Level::lanes), gathered},
              .span = {Level::lanes, width}});
}

int SweepValues::accumulate(int weight, int gathered, Index width) {
  if (width == 1) {
    return reduce(Reduction::sum, map(Function::multiply, {weight, gathered}), {Level::entry});
  }
  Value value{.code = Code::accumulate,
              .level = Level::lanes,
              .operands = {spread(weight, Level::entry), gathered},
              .span = {Level::lanes, width}};
  const auto form = normalized_form(weight, scale_search_depth);
  if (!form) return add(value);
  value.operands[0] = spread(form->weight, Level::entry);
  return map(Function::multiply, {add_sum(value, form->maximum), form->scale});
}

int SweepValues::softmax(int operand, Span span) {
  const Exponentials parts = exponentials(operand, span);
  const int scale = map(Function::reciprocal, {parts.total});
  const int result = map(Function::multiply, {parts.weight, scale});
  if (span.level == Level::entry) softmaxes_[result] = {parts.weight, scale, parts.maximum};
  return result;
}

int SweepValues::log_softmax(int operand, Span span) {
  const Exponentials parts = exponentials(operand, span);
  return map(Function::subtract, {parts.shifted, map(Function::log, {parts.total})});
}

SweepValues::Exponentials SweepValues::exponentials(int operand, Span span) {
  const int maximum = reduce(Reduction::peak, operand, span);
  const int shifted = map(Function::subtract, {operand, map(Function::softmax_shift, {maximum})});
  const int weight = map(Function::exp, {shifted});
  const int sum =
      span.level == Level::entry
          ? add_sum({.code = Code::reduce, .level = Level::row, .operands = {weight}, .span = span},
                    maximum)
          : reduce(Reduction::sum, weight, span);
  return {maximum, shifted, weight, map(Function::softmax_total, {sum})};
}

std::optional<SweepValues::Normalized> SweepValues::normalized_form(int id, int depth) {
  if (const auto found = softmaxes_.find(id); found != softmaxes_.end()) return found->second;
  const Value value = values_[id];
  if (depth == 0 || value.code != Code::map) return {};
  const bool either_side = value.function == Function::multiply;
  if (!either_side && value.function != Function::divide && value.function != Function::drop) {
    return {};
  }
  for (std::size_t side = 0; side < (either_side ? 2U : 1U); ++side) {
    std::optional<Normalized> form = normalized_form(value.operands[side], depth - 1);
    if (!form) continue;
    // The other operands must be final before this softmax's phase begins.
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
