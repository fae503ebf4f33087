// Choosing a parser by a file's first bytes. Names mislead: browsers unpack files and keep them.
#pragma once

#include <optional>
#include <string_view>

#include "dsl/edge_list.hpp"
#include "io/formats/contents.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// A .npz or .safetensors, of which `array` may name a part; or Matrix Market, tar or .npy, each
/// perhaps in gzip.
template <class T>
FileMatrix<T> parse_matrix_file(Source& file, Kind wanted,
                                std::optional<std::string_view> array = {});

/// The same for a 16-bit `T`, if the file is one that holds large dense arrays. Otherwise nothing
/// has been read.
template <class T>
std::optional<FileMatrix<T>> parse_binary_array(Source& file, Kind wanted,
                                                std::optional<std::string_view> array);

/// An array of whole numbers, in any of the formats that hold arrays.
Buffer<Index> parse_index_file(Source& file, std::optional<std::string_view> array);

/// An edge list, perhaps in gzip.
template <class T>
FileMatrix<T> parse_edge_file(Source& file, const EdgeList& options);

}  // namespace dsl::detail::io
