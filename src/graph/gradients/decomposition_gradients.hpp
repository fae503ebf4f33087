// The gradients of graph/ops/decompositions.hpp. Each result gives its own share to the matrix, so
// a loss of the values alone never divides by their gaps.
#pragma once

#include "graph/gradients/pullback.hpp"

namespace dsl::detail {

Pulled decomposed_gradient(const Pullback& at);
Pulled least_squares_gradient(const Pullback& at);
Pulled cofactors_gradient(const Pullback& at);

}  // namespace dsl::detail
