#include "ids.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "known_contents.hpp"

namespace dsl::detail::python {
namespace {

template <class I>
void append_elements(const I* at, std::span<const Index> dims, std::span<const Index> strides,
                     std::vector<Index>& elements) {
  if (dims.empty()) return elements.push_back(*at);
  for (Index i = 0; i < dims.front(); ++i)
    append_elements(at + i * strides.front(), dims.subspan(1), strides.subspan(1), elements);
}

bool is_packed(const Ids& ids) {
  Index stride = 1;
  for (Index axis = ids.rank() - 1; axis >= 0; stride *= ids.dims[axis--]) {
    if (ids.dims[axis] != 1 && ids.strides[axis] != stride) return false;
  }
  return true;
}

template <class I>
std::vector<Index> counted_back(std::span<const I> ids, Index extent) {
  std::vector<Index> places(ids.begin(), ids.end());
  for (Index& place : places) {
    if (place < -extent)
      throw IndexError(fmt::format("index {} is out of range for an extent of {}", place, extent));
    if (place < 0) place += extent;
  }
  return places;
}

/// A list with no negative index serves every extent, so a gather and a scatter share it.
template <class I>
Indices known_list(std::span<const I> ids, std::optional<Index> extent, const Ids& of) {
  const auto [first, second] = fingerprint_of(ids.data(), static_cast<Index>(ids.size_bytes()));
  ContentsKey key = {first, second, std::ssize(ids), Index{sizeof(I)}, -1};
  PatternPtr list = known_pattern(key);
  const bool counts_back = !list && extent && std::ranges::any_of(ids, [](I id) { return id < 0; });
  if (counts_back) {
    key[4] = *extent;
    list = known_pattern(key);
  }
  if (!list) {
    list = Internals::list(counts_back ? Indices(counted_back(ids, *extent)) : Indices(ids));
    remember_pattern(key, list);
  }
  const auto indices = Internals::make<Indices>(list, cpu());
  if (!counts_back) *of.list = indices;
  return indices;
}

Indices list_for(const Ids& ids, std::optional<Index> extent) {
  if (const std::optional<Indices>& known = *ids.list) return *known;
  const auto count = static_cast<std::size_t>(count_of(span_of(ids.dims)));
  if (!is_packed(ids)) return known_list<Index>(elements_of(ids), extent, ids);
  return ids.wide ? known_list<std::int64_t>(
                        {reinterpret_cast<const std::int64_t*>(ids.data), count}, extent, ids)
                  : known_list<std::int32_t>(
                        {reinterpret_cast<const std::int32_t*>(ids.data), count}, extent, ids);
}

}  // namespace

Ids ids_holding(std::vector<Index> numbers) {
  const auto owner = std::make_shared<const std::vector<Index>>(std::move(numbers));
  return {
      reinterpret_cast<const std::byte*>(owner->data()), true, {std::ssize(*owner)}, {1}, owner};
}

Ids ids_holding(std::vector<Index> numbers, const Dims& dims) {
  Ids ids = ids_holding(std::move(numbers));
  ids.dims = ids.strides = dims;
  for (Index axis = 0; axis < ids.rank(); ++axis)
    ids.strides[axis] = count_of(span_of(dims).subspan(axis + 1));
  return ids;
}

Ids ids_of(const Indices& list) {
  Ids ids{nullptr, true, {list.size()}, {1}};
  *ids.list = list;
  return ids;
}

std::vector<Index> elements_of(const Ids& ids) {
  if (const std::optional<Indices>& list = *ids.list) return list->to_vector();
  std::vector<Index> elements;
  elements.reserve(static_cast<std::size_t>(count_of(span_of(ids.dims))));
  const auto append = [&](const auto* first) {
    append_elements(first, span_of(ids.dims), span_of(ids.strides), elements);
  };
  ids.wide ? append(reinterpret_cast<const std::int64_t*>(ids.data))
           : append(reinterpret_cast<const std::int32_t*>(ids.data));
  return elements;
}

Ids in_memory(const Ids& ids) {
  if (ids.data != nullptr) return ids;
  if (ids.rank() == 1) return ids_holding(elements_of(ids));
  return {nullptr, ids.wide, ids.dims, Dims(ids.dims.size(), 0)};  // it has no elements
}

Indices list_of(const Ids& ids) { return list_for(ids, {}); }

Indices list_within(const Ids& ids, Index extent) { return list_for(ids, extent); }

}  // namespace dsl::detail::python
