// The Matrix Market parser.
#pragma once

#include <string>
#include <string_view>

#include "contents.hpp"

namespace dsl::detail::io {

/// The matrix in `text`, with both triangles of a symmetric one. `name` is for error messages.
template <class T>
FileMatrix<T> parse_matrix_market(std::string_view text, const std::string& name);

}  // namespace dsl::detail::io
