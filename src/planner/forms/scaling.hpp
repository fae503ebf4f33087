// Applying the scaling of a form to another matrix.
#pragma once

#include "graph/build.hpp"
#include "planner/forms/forms.hpp"
#include "planner/forms/wide_arithmetic.hpp"
#include "planner/rules/support.hpp"

namespace dsl::detail {

/// `a` with 0 in the rows or columns outside `support`.
inline Wide kept_within(const WideArithmetic& wide, const Support& support, const Wide& a) {
  return wide.each_word(a, [&](NodeId word) { return kept_within(wide.graph, support, word); });
}

/// Whether the scaling `node` differs between columns, and so between rows of its transpose.
inline bool scales_columns(const Graph& graph, const Node& node, const Form& form, bool flipped) {
  if (node.is(Function::negate)) return false;
  const Extents& shape = graph[form.factor].shape;
  return (flipped ? shape.rows : shape.cols) > 1;
}

/// `a` under the scaling `node`, or under its transpose.
inline Wide scaled_as(const WideArithmetic& wide, const Node& node, const Form& form, bool flips,
                      const Wide& a) {
  if (node.is(Function::negate)) return wide.negated(a);
  const Wide factor = wide.of(flips ? flipped(wide.graph, form.factor) : form.factor);
  if (node.is(Function::multiply)) return wide.multiply(a, factor);
  if (node.is(Function::divide)) return wide.divide(a, factor.front());
  return kept_within(wide, factor.front(), a);
}

}  // namespace dsl::detail
