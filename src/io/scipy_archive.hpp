// The sparse matrices that `scipy.sparse.save_npz` writes.
#pragma once

#include "io/contents.hpp"
#include "io/zip.hpp"

namespace dsl::detail::io {

/// CSR, CSC, COO, BSR or DIA. `file` is what `archive` was read from.
template <class T>
FileMatrix<T> parse_scipy_archive(const Source& file, const ZipReader& archive);

}  // namespace dsl::detail::io
