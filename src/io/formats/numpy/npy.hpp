// The parser of NumPy's .npy format.
#pragma once

#include <string>

#include "io/formats/contents.hpp"
#include "io/formats/numpy/npy_header.hpp"
#include "io/formats/row_range.hpp"

namespace dsl::detail::io {

/// The rest of the file in the order that it is stored, as `float`, `double` or `Index`.
template <class T>
Buffer<T> read_npy_elements(Source& source, const NpyHeader& header);

/// The rest of the file, which holds whole numbers, in row-major order.
Buffer<Index> parse_integers(Source& source, const NpyHeader& header);

/// A whole file that holds one short string.
std::string parse_npy_string(Source& source);

/// The rest of the file, as the `wanted` kind of tensor. One dimension is a column. Some rows may
/// be chosen unless that is a batch.
template <class T>
FileMatrix<T> parse_array(Source& source, const NpyHeader& header, Kind wanted,
                          const RowChoice& choose = all_rows);

template <class T>
FileMatrix<T> parse_npy(Source& source, Kind wanted, const RowChoice& choose = all_rows) {
  return parse_array<T>(source, read_npy_header(source), wanted, choose);
}

}  // namespace dsl::detail::io
