// Other libraries' arrays as items, which share their memory and do not keep it alive.
#pragma once

#include "items.hpp"

namespace dsl::detail::python {

struct StridedArray {
  const void* data;
  std::string_view dtype;  ///< NumPy's name
  Dims dims, strides;      ///< in elements
  Device device = cpu();
};

/// A value, or for 32- or 64-bit integers `Ids`. Nothing if it cannot be read in place.
std::optional<Item> view_of(const StridedArray& array);

/// Its indices are checked unless they are known. `stamp` tells those on a GPU apart, and those on
/// the host are told by their contents. If rows are not sorted, or repeat a column, it is a copy.
Value csr_view(Index rows, Index cols, const Ids& offsets, const Ids& columns, const Value& values,
               Index stamp);
Value coo_copy(Index rows, Index cols, const Ids& at_rows, const Ids& at_cols, const Value& values);

}  // namespace dsl::detail::python
