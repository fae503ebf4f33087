// Which tensors each of some expressions could pass a gradient to.
#pragma once

#include <boost/container/small_vector.hpp>
#include <span>
#include <vector>

#include "dsl/plan.hpp"

namespace dsl::detail {

/// The roots, and each term beneath them that they could pass a gradient to.
std::vector<const Term*> terms_on_gradient_paths(std::vector<const Term*> roots);

/// The expressions, cut into trees at their shared terms and their gradients.
struct GradientPaths {
  struct Tree {
    boost::container::small_vector<const Term*, 4> tensors;
    boost::container::small_vector<std::size_t, 2> trees;  ///< earlier ones
    const Term* gradient_operand = nullptr;                ///< if its root is a gradient
  };

  /// The outputs must outlive it.
  explicit GradientPaths(std::span<const Output> outputs);

  boost::container::small_vector<Tree, 1> trees;
  boost::container::small_vector<std::size_t, 2> roots;  ///< the tree of each output
};

}  // namespace dsl::detail
