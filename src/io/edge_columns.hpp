// What the columns of an edge list mean, judged from its first row.
#pragma once

#include <cstdint>
#include <vector>

#include "io/text_file.hpp"

namespace dsl::detail::io {

enum class EdgeColumn : std::uint8_t { source, target, weight, ignored };

struct EdgeLayout {
  std::vector<EdgeColumn> columns;
  /// Set where a column is ignored, since its text may hold any other separator, or be empty.
  char cell_separator = '\0';
};

/// Passes the comments at the top, and the header row if there is one.
EdgeLayout read_edge_layout(TextFile& file);

/// Whether a row has only separators, as spreadsheets write an empty one.
bool is_empty_row(std::string_view row);

}  // namespace dsl::detail::io
