// Arithmetic on shapes. `result_shape`, declared with the operations, is defined beside these.
#pragma once

#include <limits>
#include <string>

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

inline constexpr Index max_index = std::numeric_limits<Index>::max();

/// For sizes, which are never negative. A saturated one fails every memory check.
inline Index saturating_product(Index a, Index b) {
  Index product = 0;
  return __builtin_mul_overflow(a, b, &product) ? max_index : product;
}

inline Index saturating_sum(Index a, Index b) {
  Index sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? max_index : sum;
}

inline Index ceil_div(Index a, Index b) { return a / b + (a % b != 0 ? 1 : 0); }

inline Index element_count(const Shape& shape) {
  return saturating_product(saturating_product(shape.rows, shape.cols), shape.batch);
}

/// The extent that two compatible extents broadcast to.
constexpr Index broadcast(Index a, Index b) { return a == 1 ? b : a; }

constexpr Shape broadcast(const Shape& a, const Shape& b) {
  return {broadcast(a.batch, b.batch), broadcast(a.rows, b.rows), broadcast(a.cols, b.cols)};
}

/// "3x4", or "2 of 3x4" for a batch.
std::string shape_text(const Shape& shape, bool batched);
inline std::string shape_text(const Shape& shape) { return shape_text(shape, shape.batch != 1); }

/// Throws `ShapeError` for a negative extent.
void check_extents(const Type& type);

}  // namespace dsl::detail
