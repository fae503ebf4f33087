// Arithmetic on shapes, of numbers or of symbols.
#pragma once

#include <string>

#include "graph/sizes/extent.hpp"

namespace dsl::detail {

template <class Number = Index>
Number element_count(const BasicShape<Number>& shape) {
  return saturating_product(saturating_product(shape.rows, shape.cols), shape.batch);
}

/// The extent that two compatible extents broadcast to.
template <class Number>
constexpr Number broadcast(Number a, Number b) {
  return a == 1 ? b : a;
}

template <class Number>
constexpr BasicShape<Number> broadcast(const BasicShape<Number>& a, const BasicShape<Number>& b) {
  return {broadcast(a.batch, b.batch), broadcast(a.rows, b.rows), broadcast(a.cols, b.cols)};
}

inline bool broadcasts_to(const Extents& from, const Extents& to) {
  return broadcast(from, to) == to;
}

/// "3x4", or "2 of 3x4" for a batch.
std::string shape_text(const Shape& shape, bool batched);
inline std::string shape_text(const Shape& shape) { return shape_text(shape, shape.batch != 1); }

/// Throws `ShapeError` for a negative extent.
void check_extents(const Type& type);

}  // namespace dsl::detail
