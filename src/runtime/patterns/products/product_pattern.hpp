// The symbolic phase of sparse times sparse.
#pragma once

#include "runtime/patterns/pattern_builder.hpp"
#include "runtime/patterns/products/product_filter.hpp"

namespace dsl::detail {

/// The wanted positions of `a * b`, row by row.
PatternPtr product_by_rows(const PatternRequest& request, const Pattern& a, const Pattern& b,
                           const ProductFilter& filter);

/// The same for `a * x.t()`, by testing each position of `filter.keep`.
PatternPtr product_by_dots(const PatternRequest& request, const Pattern& a, const Pattern& x,
                           const ProductFilter& filter);

}  // namespace dsl::detail
