// Choosing a parser by a file's first bytes. Names mislead: browsers unpack files and keep them.
#pragma once

#include <optional>
#include <string_view>

#include "dsl/edge_list.hpp"
#include "io/formats/contents.hpp"
#include "io/formats/row_range.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// Fails unless the parsers below would heed a choice of rows.
void check_readable_by_rows(Source& file);

/// A .npz or .safetensors, of which `array` may name a part; or Matrix Market, tar or .npy, each
/// perhaps in gzip.
template <class T>
FileMatrix<T> parse_matrix_file(Source& file, Kind wanted,
                                std::optional<std::string_view> array = {},
                                const RowChoice& choose = all_rows);

/// The same for a 16-bit `T`, if the file is one that holds large dense arrays. Otherwise nothing
/// has been read.
template <class T>
std::optional<FileMatrix<T>> parse_binary_array(Source& file, Kind wanted,
                                                std::optional<std::string_view> array,
                                                const RowChoice& choose);

/// An array of whole numbers, in any of the formats that hold arrays.
Buffer<Index> parse_index_file(Source& file, std::optional<std::string_view> array);

/// An edge list, perhaps in gzip.
template <class T>
FileMatrix<T> parse_edge_file(Source& file, const EdgeList& options);

}  // namespace dsl::detail::io
