// The parser of .npz files: zip archives of .npy files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/formats/contents.hpp"
#include "io/streams/stream.hpp"
#include "io/streams/zip.hpp"

namespace dsl::detail::io {

std::string npz_member_for(std::string_view array);

/// The member to read if none is named. Fails unless there is just one.
std::string only_array_in(const Source& file, const ZipReader& archive, Kind wanted);

/// The array of that name. With none, SciPy's sparse matrix, or else the archive's only array.
template <class T>
FileMatrix<T> parse_npz(Source& file, Kind wanted, std::optional<std::string_view> array = {});

}  // namespace dsl::detail::io
