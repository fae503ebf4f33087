// Choosing a parser by a file's first bytes. Names mislead: browsers unpack files and keep them.
#pragma once

#include <optional>
#include <string_view>

#include "dsl/edge_list.hpp"
#include "io/formats/contents.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// A .npz, of which `array` may name a part; or Matrix Market, tar or .npy, each perhaps in gzip.
template <class T>
FileMatrix<T> parse_matrix_file(Source& file, Kind wanted,
                                std::optional<std::string_view> array = {});

/// An edge list, perhaps in gzip.
template <class T>
FileMatrix<T> parse_edge_file(Source& file, const EdgeList& options);

}  // namespace dsl::detail::io
