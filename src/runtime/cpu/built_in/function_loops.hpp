// Each elementwise function as a loop over contiguous elements.
#pragma once

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

/// `out` may be one of the operands. Those that the function does not have must be readable.
template <class T>
using FunctionLoop = void (*)(Index count, const T* a, const T* b, const T* c, T* out);

template <class T>
FunctionLoop<T> loop_of(Function function);

}  // namespace dsl::detail
