// An array whose size a file decides.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "graph/sizes/shapes.hpp"
#include "io/resources.hpp"

namespace dsl::detail::io {

/// Unlike a `std::vector`, it respects the memory limit, leaves new elements uninitialized, and can
/// become a tensor's storage. As with a tensor, a copy shares the elements.
template <class T>
class Buffer {
 public:
  explicit Buffer(Index size = 0)
      : memory_(allocate_for_file(saturating_product(size, sizeof(T)))),
        size_(size),
        capacity_(size) {}

  Index size() const { return size_; }
  T* data() const { return static_cast<T*>(memory_.get()); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](Index at) const { return data()[at]; }
  const std::shared_ptr<void>& memory() const { return memory_; }

  void reserve(Index capacity) {
    if (capacity <= capacity_) return;
    Buffer larger(capacity);
    std::copy(begin(), end(), larger.begin());
    memory_ = std::move(larger.memory_);
    capacity_ = capacity;
  }

  /// Adds `count` elements, and returns the first.
  T* extend(Index count) {
    if (count > capacity_ - size_) reserve(std::max(saturating_sum(size_, count), 2 * capacity_));
    size_ += count;
    return end() - count;
  }

  void truncate(Index size) { size_ = size; }

 private:
  std::shared_ptr<void> memory_;
  Index size_, capacity_;
};

}  // namespace dsl::detail::io
