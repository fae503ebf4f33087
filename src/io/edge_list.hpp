// The parser of edge lists.
#pragma once

#include "io/contents.hpp"
#include "io/stream.hpp"

namespace dsl::detail::io {

/// A square matrix, just large enough, with an entry at (source, target) for each edge.
template <class T>
FileMatrix<T> parse_edge_list(Source& source);

}  // namespace dsl::detail::io
