#include "views.hpp"

#include <fmt/format.h>

#include "api/tensors/tensors.hpp"
#include "known_contents.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

/// Nothing if the first two of four axes do not make one.
std::optional<Layout> layout_of(const Dims& dims, const Dims& strides) {
  switch (dims.size()) {
    case 0: return Layout{};
    case 1: return Layout{0, 0, strides[0], 1};
    case 2: return Layout{0, 0, strides[0], strides[1]};
    case 3: return Layout{0, strides[0], strides[1], strides[2]};
    default: break;
  }
  if (dims[0] > 1 && dims[1] > 1 && strides[0] != dims[1] * strides[1]) return {};
  return Layout{0, strides[dims[1] == 1 ? 0 : 1], strides[2], strides[3]};
}

Index bytes_of(const Ids& ids) { return ids.dims[0] * (ids.wide ? 8 : 4); }

IndexList packed_list(const Ids& ids) {
  if (ids.rank() != 1 || (ids.dims[0] > 1 && ids.strides[0] != 1))
    throw ShapeError("the indices of a sparse array must be contiguous, with one dimension");
  IndexList list;
  list.data = ids.data;
  list.size = static_cast<std::size_t>(ids.dims[0]);
  list.wide = ids.wide;
  return list;
}

TypedValues packed_values(const Value& values) {
  const Array& array = values.term->array;
  if (values.rank() != 1 || (values.dims[0] > 1 && array.layout.row != 1))
    throw ShapeError("the values of a sparse array must be contiguous, with one dimension");
  return {{array.data, static_cast<std::size_t>(values.dims[0])}, values.dtype()};
}

/// A view would read as many columns as the last offset says.
bool can_be_viewed(Index rows, const IndexList& offsets, const IndexList& columns,
                   const TypedValues& values, Device device) {
  if (offsets.wide != columns.wide || std::cmp_not_equal(offsets.size, rows + 1)) return false;
  if (columns.size != values.size) return false;
  Index entries = 0;
  const Index size = offsets.wide ? 8 : 4;
  queue_for(device).copy_to_host(&entries,
                                 static_cast<const std::byte*>(offsets.data) + rows * size, size);
  return std::cmp_equal(entries, columns.size);
}

ContentsKey key_of(const Shape& shape, const Ids& offsets, const Ids& columns, Index stamp) {
  const auto [a, b] =
      stamp != 0 ? Fingerprint{stamp, 0} : fingerprint_of(offsets.data, bytes_of(offsets));
  const auto [c, d] = stamp != 0 ? Fingerprint{} : fingerprint_of(columns.data, bytes_of(columns));
  return {a,
          b,
          c,
          d,
          shape.rows,
          shape.cols,
          bytes_of(columns),
          reinterpret_cast<Index>(offsets.data),
          reinterpret_cast<Index>(columns.data)};
}

}  // namespace

std::optional<Item> view_of(const StridedArray& array) {
  const auto address = reinterpret_cast<std::uintptr_t>(array.data);
  if (array.dtype == "int32" || array.dtype == "int64") {
    const bool wide = array.dtype == "int64";
    if (address % (wide ? 8 : 4) != 0) return {};
    return Ids{static_cast<const std::byte*>(array.data), wide, array.dims, array.strides};
  }
  const Type type = type_for(dtype_named(array.dtype), array.dims);
  const std::optional<Layout> layout = layout_of(array.dims, array.strides);
  if (!layout || address % size_of(type.dtype) != 0) return {};
  return Value{dense_view(type, array.data, *layout, true, array.device), array.dims};
}

Value csr_view(Index rows, Index cols, const Ids& offsets, const Ids& columns, const Value& values,
               Index stamp) {
  const IndexList starts = packed_list(offsets), places = packed_list(columns);
  const TypedValues numbers = packed_values(values);
  const Type type{values.dtype(), Kind::sparse, {1, rows, cols}};
  Array array = values.term->array;
  const auto value = [&](TermPtr term) {
    return Value{std::move(term), {rows, cols}, values.is_weak};
  };

  const ContentsKey key = key_of(type.shape, offsets, columns, stamp);
  array.pattern = known_pattern(key);
  if (array.pattern && array.pattern->entries() == values.dims[0]) {
    array.layout = {0, values.dims[0], 1, 1};
    return value(make_tensor(type, std::move(array)));
  }
  try {
    if (!can_be_viewed(rows, starts, places, numbers, array.device))
      throw IndexError("the offsets, columns and values of a CSR array do not fit together");
    const TermPtr view =
        sparse_view(type, starts.data, places.data, starts.wide, numbers.data, true, array.device);
    remember_pattern(key, view->array.pattern);
    return value(view);
  } catch (const IndexError&) {
    if (array.device.is_cuda()) throw;
  }
  return value(sparse_from_csr(type, starts, places, numbers, cpu()));
}

Value coo_copy(Index rows, Index cols, const Ids& at_rows, const Ids& at_cols,
               const Value& values) {
  return {sparse_from_coo({values.dtype(), Kind::sparse, {1, rows, cols}}, packed_list(at_rows),
                          packed_list(at_cols), packed_values(values), cpu()),
          {rows, cols},
          values.is_weak};
}

}  // namespace dsl::detail::python
