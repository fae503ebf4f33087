#include "runtime/cpu/built_in/built_in.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "graph/op_table.hpp"

namespace dsl::detail {
namespace {

template <class T>
BuiltIn find_built_in(Op op) {
  for (const auto family : {elementwise_built_in<T>, reduction_built_in<T>, product_built_in<T>}) {
    if (const BuiltIn function = family(op)) return function;
  }
  throw Error(fmt::format("internal error: no kernel computes {}", name_of(op)));
}

}  // namespace

BuiltIn built_in_for(Op op, DType dtype) {
  return with_compute_type(dtype, [&]<class T>(T) { return find_built_in<T>(op); });
}

}  // namespace dsl::detail
