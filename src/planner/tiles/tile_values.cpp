#include "planner/tiles/tile_values.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace dsl::detail {
namespace {

/// How many products and dropouts an exponential is looked for beneath.
constexpr int exponential_search_depth = 4;

/// The stages that a user would recognise, such as "tiled product+softmax+product".
std::string tiled_name(const TileProgram& program) {
  std::vector<std::string> stages;
  for (const TileValue& value : program.values) {
    if (value.code == TileValue::Code::dot) stages.emplace_back("product");
    if (value.code != TileValue::Code::reduce) continue;
    if (value.monoid == Monoid::peak) {
      stages.emplace_back("softmax");
    } else if (program.values[value.operands[0]].function != Function::shifted_exp) {
      stages.push_back(fmt::format("row_{}", name_of(value.monoid)));
    }
  }
  for (const TileResult& result : program.results) {
    if (result.factor >= 0) stages.emplace_back("product");
    if (result.code == TileResult::Code::sample) stages.emplace_back("mask");
    if (result.code == TileResult::Code::top) stages.emplace_back("row_topk");
  }
  return fmt::format("tiled {}", fmt::join(stages, "+"));
}

}  // namespace

int TileValues::add(TileValue value) {
  for (const int operand : value.operands)
    value.phase = std::max(value.phase, values_[operand].phase);
  if (value.code == TileValue::Code::reduce && value.relative_to < 0) ++value.phase;
  if (std::ranges::count(values_, value) == 0) values_.push_back(value);
  return static_cast<int>(std::ranges::find(values_, value) - values_.begin());
}

TileValue::Level TileValues::level_of(const TileValue::List& operands) const {
  TileValue::Level level = TileValue::Level::uniform;
  for (const int operand : operands) level = std::max(level, values_[operand].level);
  return level == TileValue::Level::column ? TileValue::Level::entry : level;
}

int TileValues::map(Function function, const TileValue::List& operands) {
  if (function == Function::copy) return operands[0];
  return add({TileValue::Code::map,
              level_of(operands),
              values_[operands[0]].dtype,
              operands,
              {},
              function});
}

int TileValues::cast(DType dtype, int operand) {
  return add({TileValue::Code::cast, level_of({operand}), dtype, {operand}});
}

int TileValues::reduce(Monoid monoid, int terms) {
  const auto form =
      monoid == Monoid::sum ? as_exponential(terms, exponential_search_depth) : std::nullopt;
  const int reduction = add({.code = TileValue::Code::reduce,
                             .level = TileValue::Level::row,
                             .dtype = values_[terms].dtype,
                             .operands = {form ? form->weight : terms},
                             .monoid = monoid,
                             .relative_to = form ? form->shift : -1});
  return form && form->scale >= 0 ? map(Function::multiply, {reduction, form->scale}) : reduction;
}

TileResult TileValues::result(TileResult::Code code, int value, int factor) {
  const int phase = values_[value].phase;
  if (code == TileResult::Code::row) return {.code = code, .value = value, .phase = phase};
  if (code == TileResult::Code::product) {
    if (const auto form = as_exponential(value, exponential_search_depth))
      return {code, form->weight, factor, form->shift, form->scale, values_[form->shift].phase};
  }
  return {.code = code, .value = value, .factor = factor, .phase = phase + 1};
}

/// Both shifts are 0 while a row has had nothing but -inf.
std::optional<int> TileValues::shift_under(const TileValue& exponential) const {
  if (exponential.function != Function::exp && exponential.function != Function::shifted_exp)
    return {};
  const TileValue& difference = values_[exponential.operands[0]];
  if (difference.function != Function::subtract) return {};
  const TileValue& shift = values_[difference.operands[1]];
  if (shift.function != Function::row_shift && shift.function != Function::finite_part) return {};
  const TileValue& maximum = values_[shift.operands[0]];
  const bool is_maximum = maximum.monoid == Monoid::peak || maximum.monoid == Monoid::max;
  if (!is_maximum || maximum.operands[0] != difference.operands[0]) return {};
  return difference.operands[1];
}

std::optional<TileValues::Exponential> TileValues::as_exponential(int id, int depth) {
  const TileValue value = values_[id];
  if (const std::optional<int> shift = shift_under(value)) return Exponential{id, *shift};
  const bool multiplies = value.function == Function::multiply;
  if (depth == 0 ||
      (!multiplies && value.function != Function::divide && value.function != Function::drop))
    return {};
  for (std::size_t side = 0; side < (multiplies ? 2U : 1U); ++side) {
    std::optional<Exponential> form = as_exponential(value.operands[side], depth - 1);
    if (!form) continue;
    const int phase = values_[form->shift].phase;
    const TileValue& other = values_[value.operands[1 - side]];
    if (multiplies && form->scale < 0 && other.function == Function::reciprocal &&
        other.phase == phase) {
      form->scale = value.operands[1 - side];
      return form;
    }
    // The other operands must be final before the phase of that maximum begins.
    TileValue::List operands = value.operands;
    if (std::ranges::count_if(operands, [&](int of) { return values_[of].phase >= phase; }) > 1)
      continue;
    operands[side] = form->weight;
    form->weight = map(value.function, operands);
    return form;
  }
  return {};
}

TileProgram TileValues::finished(std::vector<TileResult> results) const {
  std::vector<bool> needed(values_.size());
  for (const TileResult& result : results) {
    needed[result.value] = true;
    if (result.scale >= 0) needed[result.scale] = true;
  }
  for (std::size_t id = values_.size(); id-- > 0;) {
    for (const int operand : values_[id].operands) needed[operand] = needed[operand] || needed[id];
  }

  TileProgram program{{}, {}, std::move(results)};
  std::vector<int> numbers(values_.size());
  const auto renumber = [&](int& id) { id = id < 0 ? id : numbers[id]; };
  for (std::size_t id = 0; id < values_.size(); ++id) {
    if (!needed[id]) continue;
    numbers[id] = static_cast<int>(program.values.size());
    TileValue& value = program.values.emplace_back(values_[id]);
    std::ranges::for_each(value.operands, renumber);
    renumber(value.relative_to);
  }
  for (TileResult& result : program.results) {
    for (int* id : {&result.value, &result.relative_to, &result.scale}) renumber(*id);
  }
  program.name = tiled_name(program);
  return program;
}

}  // namespace dsl::detail
