// The symbolic phase of sparse times sparse.
#pragma once

#include "runtime/patterns/pattern_builder.hpp"
#include "runtime/patterns/products/product_filter.hpp"

namespace dsl::detail {

/// The terms of `a * b`, from a sample of `a`'s entries. It guides choices that change no result.
double estimated_terms(const Pattern& a, const Pattern& b);

/// The wanted positions of `a * b`, row by row.
PatternPtr product_by_rows(const PatternRequest& request, const Pattern& a, const Pattern& b,
                           const ProductFilter& filter);

/// The same for `a * x.t()`, by testing each position of `filter.keep`.
PatternPtr product_by_dots(const PatternRequest& request, const Pattern& a, const Pattern& x,
                           const ProductFilter& filter);

/// For an `a` of one row, and a filter with nothing to `keep`. It takes a byte for each column and
/// worker.
PatternPtr product_of_frontier(const PatternRequest& request, const Pattern& a, const Pattern& b,
                               const ProductFilter& filter, double terms);

/// For a `b` of one column. Null unless `a` has had enough such products to repay its transpose.
PatternPtr product_with_frontier(const PatternRequest& request, const Pattern& a, const Pattern& b,
                                 const ProductFilter& filter);

}  // namespace dsl::detail
