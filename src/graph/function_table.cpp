#include "graph/function_table.hpp"

#include <array>

namespace dsl::detail {

const FunctionInfo& info_of(Function function) {
  static constexpr std::array table = {
#define DSL_FUNCTION(name, operands, sparsity, cost, gradients, ...) \
  FunctionInfo{#name, operands, cost, #__VA_ARGS__},
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
  };
  return table[static_cast<std::size_t>(function)];
}

std::string_view name_of(DType dtype) { return info_of(dtype).name; }

}  // namespace dsl::detail
