// The parser of .npz files: zip archives of .npy files.
#pragma once

#include <optional>
#include <string_view>

#include "io/formats/contents.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// The array of that name. With none, SciPy's sparse matrix, or else the archive's only array.
template <class T>
FileMatrix<T> parse_npz(Source& file, Kind wanted, std::optional<std::string_view> array = {});

}  // namespace dsl::detail::io
