// A form multiplied out into S + U * V.t(), for work in which it meets another form.
#pragma once

#include <optional>

#include "planner/forms/forms.hpp"
#include "planner/forms/wide_arithmetic.hpp"
#include "planner/rules/support.hpp"

namespace dsl::detail {

struct LowRank {
  Wide left;   ///< U
  Wide right;  ///< V
};

/// It has at least one of its two parts.
struct Expansion {
  /// Of a dense form of finite rank, or of its transpose.
  static Expansion of(const Forms& forms, const WideArithmetic& wide, NodeId id, bool flips);

  /// The product with a dense or sparse `x`, which is dense.
  Wide times(const WideArithmetic& wide, const Wide& x) const;
  Wide times(const WideArithmetic& wide, const Expansion& other) const;
  /// The dot product of each row with that row of `other`.
  Wide row_dots(const WideArithmetic& wide, const Expansion& other) const;

  /// Its elements at a pattern, for a batch of that shape.
  Wide at(const WideArithmetic& wide, PatternId pattern, const Extents& shape) const;

  Expansion with_columns_kept(const WideArithmetic& wide, const Support& support) const;
  Expansion with_columns_scaled(const WideArithmetic& wide, const Wide& by) const;
  /// The same matrix, with each column of V near 1 in size, so that no product of two overflows.
  Expansion balanced(const WideArithmetic& wide) const;
  /// The size of the largest term in each row, if it is balanced.
  NodeId row_magnitudes(Graph& graph) const;
  /// Each row over a power of two.
  Expansion divided_exactly(const WideArithmetic& wide, NodeId by) const;

  std::optional<Wide> sparse;
  std::optional<LowRank> low_rank;
};

}  // namespace dsl::detail
