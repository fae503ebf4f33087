// The Python dictionary that NetworkX writes after each edge.
#pragma once

#include <optional>
#include <string_view>

#include "io/text/scanner.hpp"

namespace dsl::detail::io {

/// The text of the value under 'weight'. `attributes` runs from its '{' to the end of the line.
std::optional<std::string_view> weight_attribute(const Scanner& scanner,
                                                 std::string_view attributes);

}  // namespace dsl::detail::io
