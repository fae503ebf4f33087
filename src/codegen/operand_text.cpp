#include "codegen/operand_text.hpp"

#include <algorithm>
#include <map>

#include "codegen/formulas.hpp"

namespace dsl::detail {

OperandText::OperandText(const StepPlan& step, const PatternTable& patterns)
    : step_(step), patterns_(patterns) {
  std::map<std::string_view, int> counts;
  for (int place = 0; place < std::ssize(step.operands); ++place) {
    std::string_view role = step.operands[place].buffer == none ? "position" : "in";
    if (std::ranges::count(step.written, place) > 0) role = "out";
    names_.push_back(fmt::format("{}{}", role, counts[role]++));
  }
}

std::string_view OperandText::index_type(PatternId pattern) const {
  return patterns_.stats(pattern).wide ? "long" : "int";
}

void OperandText::declare(CodeWriter& out, const std::vector<int>& values,
                          const std::vector<const Store*>& stores, std::string_view batch) const {
  std::map<int, std::vector<Access>> accesses;
  for (const int id : values) {
    const Value& value = step_.sweep().values[id];
    if (value.access.operand != none) accesses[value.access.operand].push_back(value.access);
    if (value.key == none) continue;
    out.line("const auto key{} = *(const unsigned long long*)args.operands[{}].data;", id,
             value.key);
  }
  for (const Store* store : stores) accesses[store->access.operand].push_back(store->access);
  for (const auto& [operand, uses] : accesses) declare_operand(out, operand, uses, batch);
}

void OperandText::declare_operand(CodeWriter& out, int place, const std::vector<Access>& accesses,
                                  std::string_view batch) const {
  const Operand& operand = step_.operands[place];
  const std::string& name = names_[place];
  const std::string argument = fmt::format("args.operands[{}]", place);
  const std::string in_batch =
      operand.shape.batch == 1 ? "" : fmt::format(" + {} * {}.batch", batch, argument);
  // Positions may wrap around, which only unsigned arithmetic allows.
  const std::string_view integer = operand.buffer == none ? "unsigned long" : "long";
  if (operand.buffer == none) {
    out.line("const {0} {1} = {2}.offset + ({0}){3} * {2}.batch;", integer, name, argument, batch);
  } else if (operand.on_host) {
    out.line("const T {} = T({}.number);", name, argument);
  } else {
    const std::string type =
        fmt::format("{}{}*", name.starts_with("out") ? "" : "const ",
                    operand.dtype == step_.sweep().dtype ? "T" : type_text(operand.dtype));
    out.line("{0} {1} = ({0}){2}.data{3};", type, name, argument, in_batch);
  }
  if (operand.index_map != none) {
    const Ids ids = accesses.front().ids;
    const std::string_view index = ids == Ids::absent ? index_type(operand.pattern)
                                   : ids == Ids::wide ? "long"
                                                      : "int";
    out.line("const {0}* {1}_map = (const {0}*){2}.map;", index, name, argument);
  }
  for (const Dimension& dimension : dimensions) {
    const bool needed = std::ranges::any_of(accesses, [&](const Access& access) {
      return access.*dimension.coordinate != Coordinate::fixed &&
             !stride(access, dimension).empty();
    });
    if (needed && !operand.on_host)
      out.line("const {0} {1}_{2} = {3}.{2};", integer, name, dimension.name, argument);
  }
}

std::string OperandText::stride(const Access& access, const Dimension& dimension) const {
  const Operand& operand = step_.operands[access.operand];
  const Coordinate coordinate = access.*dimension.coordinate;
  const bool names_row = coordinate == Coordinate::column || coordinate == Coordinate::entry;
  const bool along_lanes =
      coordinate != Coordinate::row && !(names_row && access.uses(Coordinate::feature));
  const bool is_packed = std::ranges::count(step_.sweep().packed, access.operand) > 0;
  if (along_lanes && operand.buffer != none && (is_packed || operand.layout.*dimension.stride == 1))
    return "";
  return fmt::format("{}_{}", names_[access.operand], dimension.name);
}

}  // namespace dsl::detail
