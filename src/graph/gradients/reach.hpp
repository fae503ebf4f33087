// Following which elements a loss leaves out, so that their slopes, which may be infinite or NaN,
// never meet the 0 that they get.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/gradients/cotangent.hpp"

namespace dsl::detail {

/// The pullbacks of the `nodes` of one backward pass, on terms with their reach.
class GuardedPullbacks {
 public:
  GuardedPullbacks(Graph& graph, std::span<const NodeId> nodes);

  /// What `g`, a term of the cotangent of `id`, gives its differentiable operand at `position`.
  std::optional<CotangentTerm> pull(NodeId id, const CotangentTerm& g, std::size_t position) const;

 private:
  /// A guard would make the planner form a matrix that it could otherwise apply term by term.
  bool may_guard(NodeId id) const;

  std::optional<CotangentTerm> through_map(NodeId id, const CotangentTerm& g,
                                           std::size_t position) const;
  CotangentTerm through_product(const Node& node, const CotangentTerm& g, std::size_t side) const;

  Graph& graph_;
  std::vector<bool> implicit_;
};

}  // namespace dsl::detail
