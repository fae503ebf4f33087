// Making a tensor on the host from what a parser found.
#pragma once

#include "api/tensors/tensors.hpp"
#include "graph/sizes/layouts.hpp"
#include "io/formats/contents.hpp"

namespace dsl::detail::io {

template <class T>
TermPtr tensor_over(const Buffer<T>& values, const Type& type, PatternPtr pattern = nullptr) {
  const Layout layout = row_major(pattern ? Shape{1, pattern->entries(), 1} : type.shape);
  return make_tensor(type, {values.memory(), reinterpret_cast<std::byte*>(values.data()), layout,
                            std::move(pattern), cpu()});
}

/// As `Sparse::from_coo` would make it. Of a list of elements, every one is stored.
template <class T>
TermPtr assemble_sparse(const FileMatrix<T>& matrix);

template <class T>
TermPtr assemble_dense(const FileMatrix<T>& matrix, Kind kind);

}  // namespace dsl::detail::io
