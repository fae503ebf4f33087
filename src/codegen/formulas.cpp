#include "codegen/formulas.hpp"

#include <fmt/ranges.h>

#include <array>
#include <cctype>
#include <set>

#include "graph/function_table.hpp"

namespace dsl::detail {
namespace {

/// A formula that names its type needs a template around it.
bool needs_definition(Function function) {
  return info_of(function).formula.find('V') != std::string_view::npos;
}

bool is_word_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

}  // namespace

std::string_view type_text(DType dtype) {
  switch (dtype) {
    case DType::f32: return "float";
    case DType::f64: return "double";
    case DType::bf16: return "BFloat16";
    case DType::f16: return "Half";
    case DType::i32: return "int";
  }
  __builtin_unreachable();
}

void write_preamble(CodeWriter& out, std::string_view name, DType dtype) {
  if (!name.empty()) out.line("// {}", name);
  out.line("using namespace dsl::detail::prelude;");
  out.line("using T = {};", type_text(dtype));
}

void define_functions(CodeWriter& out, const Sweep& sweep) {
  std::set<Function> functions;
  for (const Value& value : sweep.values) functions.insert(value.function);
  define_functions(out, functions);
}

void define_functions(CodeWriter& out, const std::set<Function>& functions) {
  static constexpr std::array parameters = {"V a", "V a, V b", "V a, V b, V c"};
  for (const Function function : functions) {
    if (!needs_definition(function)) continue;
    const FunctionInfo& info = info_of(function);
    out.line("template <class V> V {}({}) {{ return {}; }}", info.name,
             parameters[info.operands - 1], info.formula);
  }
}

std::string call_text(Function function, std::span<const std::string> operands) {
  const FunctionInfo& info = info_of(function);
  if (needs_definition(function))
    return fmt::format("{}({})", info.name, fmt::join(operands, ", "));

  const std::string_view formula = info.formula;
  std::string text;
  for (std::size_t at = 0; at < formula.size(); ++at) {
    const bool alone = (at == 0 || !is_word_character(formula[at - 1])) &&
                       (at + 1 == formula.size() || !is_word_character(formula[at + 1]));
    if (alone && formula[at] >= 'a' && formula[at] <= 'c') {
      text += operands[formula[at] - 'a'];
    } else {
      text += formula[at];
    }
  }
  return text;
}

}  // namespace dsl::detail
