// What the columns of an edge list mean. A column is the target or the weight only beyond doubt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/text/scanner.hpp"

namespace dsl::detail::io {

enum class EdgeColumn : std::uint8_t { source, target, weight, ignored };

/// A header, or the first row of a file that has none.
struct EdgeHeading {
  std::vector<std::string> fields;
  Index line = 0;
};

bool names_both_ends(const std::vector<std::string>& names);

/// `cells` are those of the first edge, if there is one. `weight_column` is the option of that
/// name.
std::vector<EdgeColumn> columns_by_name(const Scanner& scanner, const EdgeHeading& header,
                                        const std::vector<std::string>& cells,
                                        std::optional<Index> weight_column);
std::vector<EdgeColumn> columns_by_position(const Scanner& scanner, const EdgeHeading& first_row,
                                            std::optional<Index> weight_column);

}  // namespace dsl::detail::io
