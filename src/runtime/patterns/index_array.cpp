#include "runtime/patterns/index_array.hpp"

#include <algorithm>
#include <cstring>

#include "graph/sizes/shapes.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"

namespace dsl::detail {

IndexArray::IndexArray(Index size, bool wide)
    : storage_(std::make_shared<Storage>(
          Storage{allocate_host(bytes_for(size, wide)), bytes_for(size, wide), {}})),
      data_(storage_->memory.get()),
      wide_(wide) {}

IndexArray IndexArray::borrowed(const void* data, bool wide) {
  IndexArray array;
  array.data_ = data;
  array.wide_ = wide;
  return array;
}

IndexArray IndexArray::copy(Index size, bool wide) const {
  MemoryLimit().check(bytes_for(size, wide), [] { return "a copy of a pattern's indices"; });
  IndexArray result(size, wide);
  if (wide == wide_ && size > 0) {
    std::memcpy(result.writable_data(), data_, result.bytes());
  } else {
    for (Index at = 0; at < size; ++at) result.set(at, (*this)[at]);
  }
  return result;
}

bool IndexArray::starts_like(const IndexArray& other, Index size) const {
  return visit([&](const auto* own) {
    return other.visit([&](const auto* theirs) { return std::equal(own, own + size, theirs); });
  });
}

Index IndexArray::bytes_for(Index size, bool wide) {
  return saturating_product(size, wide ? 8 : 4);
}

}  // namespace dsl::detail
