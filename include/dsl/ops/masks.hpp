// Masks that a rule gives. They list no entries, and serve every device.
#pragma once

#include "dsl/indices.hpp"
#include "dsl/lazy.hpp"
#include "dsl/sparse.hpp"

namespace dsl {
namespace detail {

TermPtr write_band(DType dtype, Index rows, Index cols, Index below, Index above);
TermPtr write_block_diagonal(DType dtype, const Indices& lengths);

}  // namespace detail

/// An `m` x `n` matrix with ones where `-below <= j - i <= above`. `band<T>(n, n, n, 0)` is causal.
template <class T>
Lazy<Sparse<T>> band(Index m, Index n, Index below, Index above) {
  return detail::Internals::wrap<Lazy<Sparse<T>>>(
      detail::write_band(detail::dtype_of<T>, m, n, below, above));
}

/// Square blocks of ones along the diagonal: the mask of sequences that are packed end to end.
template <class T>
Lazy<Sparse<T>> block_diagonal(const Indices& lengths) {
  return detail::Internals::wrap<Lazy<Sparse<T>>>(
      detail::write_block_diagonal(detail::dtype_of<T>, lengths));
}

}  // namespace dsl
