// Elementwise functions as source text, from the formulas in their table.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "codegen/code_writer.hpp"
#include "ir/sweep.hpp"

namespace dsl::detail {

/// The name of an element type in a kernel.
std::string_view type_text(DType dtype);

/// The first lines of every kernel. Steps that share a kernel give it no name.
void write_preamble(CodeWriter& out, std::string_view name, DType dtype);

/// Defines those of the functions that are too long to write where they are used.
void define_functions(CodeWriter& out, const std::set<Function>& functions);
void define_functions(CodeWriter& out, const Sweep& sweep);

/// An expression for `function` of operands that all have one type.
std::string call_text(Function function, std::span<const std::string> operands);

/// The same for a map of a sweep. `name(id)` gives the text of each operand.
template <class Name>
std::string formula_of(const Value& map, const Name& name) {
  std::vector<std::string> operands;
  for (const int operand : map.operands) operands.push_back(name(operand));
  return call_text(map.function, operands);
}

}  // namespace dsl::detail
