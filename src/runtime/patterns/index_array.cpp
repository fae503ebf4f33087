#include "runtime/patterns/index_array.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "graph/sizes/shapes.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/device_patterns.hpp"

namespace dsl::detail {

IndexArray::IndexArray(Index size, bool wide, Device device, Contents contents) : wide_(wide) {
  const Index bytes = bytes_for(size, wide);
  storage_ = std::make_shared<Storage>(
      Storage{queue_for(device).allocate(bytes, contents), bytes, device, true, {}});
  data_ = storage_->memory.get();
}

IndexArray IndexArray::borrowed(const void* data, bool wide) {
  IndexArray array;
  array.data_ = data;
  array.wide_ = wide;
  return array;
}

IndexArray IndexArray::borrowed(const void* data, Index size, bool wide, Device device) {
  IndexArray array = borrowed(data, wide);
  array.storage_ =
      std::make_shared<Storage>(Storage{nullptr, bytes_for(size, wide), device, false, {}});
  return array;
}

IndexArray IndexArray::counting(Index size, bool wide, Device device) {
  if (const DevicePatterns* gpu = patterns_on(device)) return gpu->counting(size, wide);
  MemoryLimit().check(bytes_for(size, wide), [] { return "the offsets of a list"; });
  IndexArray numbers(size, wide);
  numbers.visit_writable([&]<class I>(I* first) { std::iota(first, first + size, I{0}); });
  return numbers;
}

IndexArray IndexArray::sent_to(Device to, Index size) const {
  const Queue& queue = queue_for(to);
  MemoryLimit().on(queue).check(bytes_for(size, wide_),
                                [] { return "a copy of a pattern's indices"; });
  IndexArray result(size, wide_, to);
  if (device().is_cpu()) {
    queue.copy_from_host(result.writable_data(), data_, result.bytes());
  } else if (to.is_cpu()) {
    queue_for(device()).copy_to_host(result.writable_data(), data_, result.bytes());
  } else {
    queue.copy_on_device({result.writable_data(), data_, result.bytes()}, queue_for(device()));
  }
  return result;
}

IndexArray IndexArray::copy(Index size, bool wide) const {
  if (const DevicePatterns* gpu = patterns_on(device()))
    return wide == wide_ ? sent_to(device(), size) : gpu->converted(*this, size, wide);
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
