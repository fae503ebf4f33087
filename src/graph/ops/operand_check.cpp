#include "graph/ops/operand_check.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

std::string name_by_position(std::size_t position, std::size_t count) {
  static constexpr std::array<std::array<std::string_view, 3>, 3> names = {
      {{"the operand"},
       {"the left operand", "the right operand"},
       {"the first operand", "the second", "the third"}}};
  return count > names.size() ? fmt::format("operand {}", position + 1)
                              : std::string(names[count - 1][position]);
}

}  // namespace

void OperandCheck::needs(bool holds, std::string_view what) const {
  if (!holds) throw Error(fmt::format("{} needs {}", name_of(operation), what));
}

void OperandCheck::misfit(std::string_view cause) const { throw ShapeError(describe(cause)); }

void OperandCheck::out_of_range(std::string_view cause) const { throw IndexError(describe(cause)); }

Index OperandCheck::fit(Index x, Index y, std::string_view what) const {
  if (x != y && x != 1 && y != 1) misfit(fmt::format("the {} {} and {} differ", what, x, y));
  return broadcast(x, y);
}

Shape OperandCheck::equal_shapes() const {
  if (a().rows != b().rows || a().cols != b().cols) misfit("the shapes must be equal");
  return {batch(), a().rows, a().cols};
}

std::string OperandCheck::describe(std::string_view cause) const {
  std::string text;
  for (std::size_t position = 0; position < operands.size(); ++position) {
    const Signature& operand = operands[position];
    if (position > 0) text += position + 1 == operands.size() ? " and " : ", ";
    text += operand.name.empty() ? name_by_position(position, operands.size())
                                 : std::string(operand.name);
    text += " is " + shape_text(operand.shape, is_batch(operand.kind));
  }
  const std::string what = operation.op == WrittenOp::relabel ? "conversion" : name_of(operation);
  return fmt::format("{}: {}; {}", what, text, cause);
}

}  // namespace dsl::detail
