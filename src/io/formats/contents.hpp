// What a parser finds in a file, before it becomes a tensor.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <variant>

#include "io/buffer.hpp"

namespace dsl::detail::io {

/// Its row and column count from 0.
template <class I, class T>
struct Entry {
  I row, col;
  T value;
};

/// Entries in any order, all within the shape. Those that share a position add up. Narrow positions
/// are used where they fit, since reading is largely a matter of moving memory.
template <class T>
using EntryList = std::variant<Buffer<Entry<std::int32_t, T>>, Buffer<Entry<Index, T>>>;

inline constexpr Index most_narrow_position = std::numeric_limits<std::int32_t>::max();

template <class T>
EntryList<T> entry_list_for(const Shape& shape) {
  if (std::max(shape.rows, shape.cols) > most_narrow_position) return Buffer<Entry<Index, T>>();
  return {};
}

template <class I, class T>
Entry<I, T>* put_entry(Entry<I, T>* place, Index row, Index col, T value) {
  *place = {static_cast<I>(row), static_cast<I>(col), value};
  return place + 1;
}

template <class T>
struct FileMatrix {
  Shape shape;
  /// Some entries, or every element in row-major order.
  std::variant<EntryList<T>, Buffer<T>> data;
  /// Entries that share a position then make 1 if any is 1, as in SciPy.
  bool is_boolean = false;
};

/// Reorders elements whose first index varies fastest, as in Fortran.
template <class T>
Buffer<T> to_row_major(const Buffer<T>& elements, const Shape& shape) {
  if (shape.empty() || elements.size() == std::max({shape.batch, shape.rows, shape.cols})) {
    return elements;
  }
  constexpr Index strip = 16;  // columns that are read in step, so that writes fill cache lines
  const Buffer<T> reordered(elements.size());
  for (Index first = 0; first < shape.cols; first += strip) {
    const Index last = std::min(first + strip, shape.cols);
    for (Index i = 0; i < shape.rows; ++i) {
      for (Index k = 0; k < shape.batch; ++k) {
        T* const row = &reordered[(k * shape.rows + i) * shape.cols];
        for (Index j = first; j < last; ++j)
          row[j] = elements[(j * shape.rows + i) * shape.batch + k];
      }
    }
  }
  return reordered;
}

}  // namespace dsl::detail::io
