#include "tape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/patterns/pattern.hpp"

namespace dsl::detail::python {

Item named_input(const Item& input, const std::string& name) {
  const auto* value = input.get_if<Value>();
  if (value == nullptr || name.empty()) return input;
  return Value{with_name(*value->term, name), value->dims, value->is_weak};
}

void Tape::add_input(std::size_t position, std::string name) {
  steps_.emplace_back(Input{position, std::move(name)});
}

void Tape::add_operation(std::string_view name, std::vector<Operand> operands) {
  steps_.emplace_back(Call{&operation_named(name), std::move(operands)});
}

void Tape::add_guard(Slot of, std::string fact, std::string expected) {
  steps_.emplace_back(Guard{of, std::move(fact), std::move(expected)});
}

std::optional<Items> Tape::play(std::span<const Item* const> inputs,
                                std::span<const std::size_t> wanted) const {
  Items results;
  results.reserve(steps_.size());
  boost::container::small_vector<const Item*, 12> operands;
  for (const auto& step : steps_) {
    if (const auto* input = std::get_if<Input>(&step)) {
      results.push_back(named_input(*inputs[input->position], input->name));
    } else if (const auto* call = std::get_if<Call>(&step)) {
      operands.clear();
      for (const Operand& operand : call->operands) {
        const auto* slot = std::get_if<Slot>(&operand);
        operands.push_back(slot != nullptr ? &results.at(slot->step) : &std::get<Item>(operand));
      }
      const auto& [name, write] = *call->operation;
      results.push_back(write({name, {operands.data(), operands.size()}}));
    } else {
      const auto& [of, fact, expected] = std::get<Guard>(step);
      if (fact_about(results.at(of.step), fact) != expected) return {};
      results.emplace_back();
    }
  }
  Items chosen(wanted.size());
  std::ranges::transform(wanted, chosen.begin(),
                         [&](std::size_t step) { return results.at(step); });
  return chosen;
}

std::string fact_about(const Item& item, std::string_view fact) {
  if (const auto* number = item.get_if<Index>()) return std::to_string(*number);
  const auto* value = item.get_if<Value>();
  const auto* ids = item.get_if<Ids>();
  if (value == nullptr && ids == nullptr) return "";
  const Dims& dims = value != nullptr ? value->dims : ids->dims;
  if (fact == "shape") return dims_text(dims);
  if (fact == "ndim") return std::to_string(dims.size());
  if (value == nullptr)
    return fact == "storage" ? fmt::to_string(fmt::ptr(ids->list.get())) : "indices";
  if (fact == "storage") {
    const Array& array = value->term->array;
    return fmt::format("{} {} {} {} {} {} {}", fmt::ptr(array.data), dims_text(dims),
                       numpy_name(value->dtype()), array.layout.batch, array.layout.row,
                       array.layout.col, array.pattern ? array.pattern->identity() : 0);
  }
  if (fact == "dtype") return std::string(numpy_name(value->dtype()));
  return value->is_sparse() ? "sparse" : "dense";
}

}  // namespace dsl::detail::python
