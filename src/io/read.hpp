// Reading one process's share of a file.
#pragma once

#include <string>

#include "dsl/detail/term.hpp"
#include "io/formats/row_range.hpp"

namespace dsl::detail::io {

/// The chosen rows of what `read_matrix_file` gives, for one of `readers` that divide the file.
TermPtr read_rows(const std::string& path, DType dtype, Kind kind, Device device,
                  const RowChoice& choose, int readers);

}  // namespace dsl::detail::io
