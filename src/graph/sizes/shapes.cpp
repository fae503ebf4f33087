#include "graph/sizes/shapes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"

namespace dsl::detail {

std::string shape_text(const Shape& shape, bool batched) {
  return batched ? fmt::format("{} of {}x{}", shape.batch, shape.rows, shape.cols)
                 : fmt::format("{}x{}", shape.rows, shape.cols);
}

void check_extents(const Type& type) {
  if (std::min({type.shape.batch, type.shape.rows, type.shape.cols}) < 0) {
    throw ShapeError(fmt::format("a tensor cannot be {}: an extent is negative",
                                 shape_text(type.shape, is_batch(type.kind))));
  }
}

}  // namespace dsl::detail
