// Making a tensor on the host from what a parser found.
#pragma once

#include "dsl/detail/term.hpp"
#include "io/formats/contents.hpp"

namespace dsl::detail::io {

/// As `Sparse::from_coo` would make it. Of a list of elements, every one is stored.
template <class T>
TermPtr assemble_sparse(const FileMatrix<T>& matrix);

template <class T>
TermPtr assemble_dense(const FileMatrix<T>& matrix, Kind kind);

}  // namespace dsl::detail::io
