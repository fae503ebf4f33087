// The caller's indices, as a parameter.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <type_traits>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

template <class I>
concept IndexType = std::is_integral_v<I> && std::is_signed_v<I> && sizeof(I) >= 4;

template <class Range>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const Range&>()))>;

/// A parameter that takes a braced list or any contiguous range of 32- or 64-bit indices.
struct IndexList {
  IndexList() = default;
  IndexList(const std::initializer_list<Index>& list) : data(std::data(list)), size(list.size()) {}
  template <class Range>
    requires IndexType<ElementOf<Range>>
  IndexList(const Range& range)
      : data(std::data(range)), size(std::size(range)), wide(sizeof(ElementOf<Range>) == 8) {}

  const void* data = nullptr;
  std::size_t size = 0;
  bool wide = true;
};

}  // namespace dsl::detail
