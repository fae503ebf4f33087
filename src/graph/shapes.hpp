// Arithmetic on shapes. `result_shape`, declared with the operations, is defined beside these.
#pragma once

#include <string>

#include "dsl/detail/operation.hpp"
#include "support/index_arithmetic.hpp"

namespace dsl::detail {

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
