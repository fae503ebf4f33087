// Precompiled kernels, one for each operation: the `library` lowering, and whatever has no sweep.
// They share only the scalar functions with generated kernels, which makes them a second opinion.
#pragma once

#include <span>

#include "runtime/backend.hpp"

namespace dsl::detail {

/// The operation's operands, then its result.
using Operands = std::span<const BoundOperand>;
using BuiltIn = void (*)(const Operation&, Operands);

BuiltIn built_in_for(Op op, DType dtype);

// Each family returns null for the operations of the others.
template <class T>
BuiltIn elementwise_built_in(Op op);
template <class T>
BuiltIn reduction_built_in(Op op);
template <class T>
BuiltIn product_built_in(Op op);

/// In `double` only.
void product_residuals(const Operation& operation, Operands operands);

}  // namespace dsl::detail
