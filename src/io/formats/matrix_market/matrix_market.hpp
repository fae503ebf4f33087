// The Matrix Market parser.
#pragma once

#include "io/formats/contents.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// The matrix in `source`, with both triangles of a symmetric one.
template <class T>
FileMatrix<T> parse_matrix_market(Source& source);

}  // namespace dsl::detail::io
