// Reading the top of an edge list: its titles and header, and the form of its rows.
#pragma once

#include <string>
#include <vector>

#include "dsl/edge_list.hpp"
#include "io/formats/edge_list/edge_columns.hpp"
#include "io/text/text_file.hpp"

namespace dsl::detail::io {

struct EdgeLayout {
  std::vector<EdgeColumn> columns = {};
  /// So many of the last columns, all ignored, may be missing from a row.
  std::size_t optional_columns = 0;
  /// For `FieldCursor`. It is fixed where a column is ignored, since that may hold any other.
  std::string separator = {};
  /// Whether NetworkX's attributes may follow the columns.
  bool has_attributes = false;
  /// For a weight that is no number, in a column that nobody called the weight.
  std::string weight_advice = {};
};

/// Passes all that comes before the first edge.
EdgeLayout read_edge_layout(TextFile& file, const EdgeList& options);

}  // namespace dsl::detail::io
