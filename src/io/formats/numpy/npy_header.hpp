// The header of NumPy's .npy format: a Python dictionary of the type, the order and the shape.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// NumPy has no such type, but .safetensors does.
inline constexpr char bfloat16_kind = 'E';

struct NpyHeader {
  std::string type;  ///< as written, such as "<f8"
  char kind = 'f';   ///< the type's letter: one of "biufSU", or `bfloat16_kind`
  Index item_bytes = 0;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<Index> shape;
  /// The source may be long enough to hold them.
  Index elements = 1;
};

bool is_npy(Source& source);

/// Reads from the start of the file to its first element.
NpyHeader read_npy_header(Source& source);

/// What comes before the elements of a row-major array.
std::string npy_header_bytes(std::string_view type, const std::vector<Index>& shape);

/// "(3, 4)" or "(3,)", as in Python.
std::string tuple_text(const std::vector<Index>& shape);

}  // namespace dsl::detail::io
