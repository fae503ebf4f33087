// The parser of edge lists.
#pragma once

#include "dsl/edge_list.hpp"
#include "io/formats/contents.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// A matrix, just large enough, with an entry at (source, target) for each edge.
template <class T>
FileMatrix<T> parse_edge_list(Source& source, const EdgeList& options);

}  // namespace dsl::detail::io
