// The compiled side of the tensor classes. Every term here is a tensor, unless it says otherwise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "dsl/detail/index_list.hpp"
#include "dsl/detail/term.hpp"
#include "dsl/floats16.hpp"

namespace dsl::detail {

struct Values {
  const void* data = nullptr;
  std::size_t size = 0;
};

struct TypedValues : Values {
  DType dtype = DType::f32;
};

/// A parameter that takes a braced list or any contiguous range of `T`, or for a 16-bit `T`, of
/// `float` or `double`.
template <class T>
struct ValueList : TypedValues {
  ValueList() : TypedValues{{}, dtype_of<T>} {}
  ValueList(const std::initializer_list<NumberFor<T>>& list)
      : TypedValues{{std::data(list), list.size()}, dtype_of<T>} {}
  template <class Range>
    requires std::is_same_v<ElementOf<Range>, T> ||
             (Is16Bit<T> && std::is_floating_point_v<ElementOf<Range>>)
  ValueList(const Range& range)
      : TypedValues{{std::data(range), std::size(range)}, dtype_of<ElementOf<Range>>} {}
};

/// A tensor with no elements, or a scalar 0.
TermPtr default_tensor(DType dtype, Kind kind);
TermPtr dense_filled(const Type& type, double value, Device device);
TermPtr dense_random(const Type& type, std::uint64_t seed, Device device);
TermPtr dense_normal(const Type& type, std::uint64_t seed, Device device);
TermPtr dense_identity(const Type& type, Device device);
TermPtr dense_from_rows(const Type& type, const std::vector<Values>& rows);
TermPtr dense_view(const Type& type, const void* data, const Layout& layout, bool read_only,
                   Device device);

TermPtr sparse_from_coo(const Type& type, IndexList rows, IndexList cols, TypedValues values,
                        Device device);
TermPtr sparse_from_csr(const Type& type, IndexList offsets, IndexList cols, TypedValues values,
                        Device device);
TermPtr sparse_view(const Type& type, const void* offsets, const void* cols, bool wide,
                    const void* values, bool read_only, Device device);
TermPtr sparse_identity(const Type& type, Device device);
/// The elements of a dense or sparse matrix that are not zero.
TermPtr sparse_from_nonzeros(const Term& matrix, Device device);
/// The same of any term, which it runs.
TermPtr pruned(const TermPtr& matrix);
/// The `count` largest stored elements of each row of a matrix, which it runs.
TermPtr sparse_from_largest(const TermPtr& matrix, Index count);

/// A reordered view is a tensor whose elements lie in memory in another order, as those of a
/// column-major sparse matrix do, or a part of one. Its term is an expression of that memory, so it
/// always has the current values, but it has no addresses and cannot be written.
TermPtr reordered_view(const WrittenOperation& operation, const Type& type, const TermPtr& tensor);
/// The tensor, or a copy of a reordered view.
TermPtr in_memory(const TermPtr& tensor);
/// Throws `Error` for a reordered view.
void check_in_memory(std::string_view call, const Term& tensor);

/// A view that shares the tensor's storage.
TermPtr part_of(const Term& tensor, const WrittenOperation& operation, Kind kind);
/// A copy that is a constant to every gradient.
TermPtr cloned(const TermPtr& tensor);
TermPtr moved_to(const TermPtr& tensor, Device device);
/// Runs `value`, any term, into `target`.
void write_in_place(const TermPtr& target, const TermPtr& value);

void set_scalar(const Term& scalar, double value);
double scalar_value(const Term& scalar);
void* element_address(const Term& tensor, Index k, Index i, Index j);
double sparse_element(const Term& tensor, Index k, Index i, Index j);
void copy_entries(const Term& tensor, Index* rows, Index* cols, void* values);
std::vector<Index> argmax_of_rows(const Term& tensor);
std::string tensor_text(const Term& tensor);

}  // namespace dsl::detail
