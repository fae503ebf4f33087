// The options of `read_edge_list`.
#pragma once

#include <optional>
#include <string>

#include "dsl/detail/types.hpp"

namespace dsl {

/// What an edge list does not say about itself.
struct EdgeList {
  /// The id that becomes row or column 0. A smaller one is a `FileError`.
  Index first_id = 0;
  /// Stores each edge in both directions, and a loop once.
  bool undirected = false;
  /// Sizes the rows by the sources and the columns by the targets.
  bool bipartite = false;
  /// Counts from 0, and overrides a header; -1 makes every weight 1. If unset, the file decides.
  std::optional<Index> weight_column = {};
  /// What stands between fields, such as "::"; " " is any run of blanks. If empty, the file
  /// decides.
  std::string separator = {};
};

}  // namespace dsl
