// Facts about elementwise functions and element types.
#pragma once

#include <string_view>

#include "dsl/detail/function.hpp"

namespace dsl::detail {

struct FunctionInfo {
  std::string_view name;
  int operands;
  int cost;
  std::string_view formula;
};

inline constexpr std::size_t function_count =
    std::array{
#define DSL_FUNCTION(name, ...) Function::name,
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
    }
        .size();

const FunctionInfo& info_of(Function function);

std::string_view name_of(DType dtype);

}  // namespace dsl::detail
