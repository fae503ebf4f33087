// The Matrix Market parser.
#pragma once

#include "io/formats/contents.hpp"
#include "io/formats/row_range.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// The matrix in `source`, with both triangles of a symmetric one. Every line is checked,
/// whichever rows are chosen.
template <class T>
FileMatrix<T> parse_matrix_market(Source& source, const RowChoice& choose = all_rows);

}  // namespace dsl::detail::io
