// The sparse matrices that `scipy.sparse.save_npz` writes.
#pragma once

#include "io/formats/contents.hpp"
#include "io/streams/zip.hpp"

namespace dsl::detail::io {

/// CSR, CSC, COO, BSR or DIA. `file` is what `archive` was read from.
template <class T>
FileMatrix<T> parse_scipy_archive(const Source& file, const ZipReader& archive);

}  // namespace dsl::detail::io
