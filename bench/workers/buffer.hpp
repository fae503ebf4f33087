// Memory at its best, for the peers: aligned, on huge pages, and touched before any timing.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

namespace bench {

/// Released with `std::free`.
inline void* allocate_huge_pages(std::size_t bytes) {
  constexpr std::size_t page = std::size_t{2} << 20;
  const std::size_t whole_pages = (bytes / page + 1) * page;
  void* const memory = std::aligned_alloc(page, whole_pages);
  if (memory == nullptr) throw std::bad_alloc();
  madvise(memory, whole_pages, MADV_HUGEPAGE);
  return memory;
}

/// An array of zeros, or a copy of a vector. It is a shared handle, so lambdas capture it freely.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t size) : size_(size) {
    // Arrays that all start on a page boundary would compete for the same cache sets.
    static std::size_t made = 0;
    const std::size_t stagger = ++made % 32 * 17 * 64 / sizeof(T);
    memory_.reset(allocate_huge_pages((stagger + size) * sizeof(T)), std::free);
    data_ = static_cast<T*>(memory_.get()) + stagger;
    std::fill_n(data_, size, T{});
  }

  explicit Buffer(const std::vector<T>& elements) : Buffer(elements.size()) {
    std::copy(elements.begin(), elements.end(), data_);
  }

  T* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::shared_ptr<void> memory_;
  T* data_ = nullptr;
  std::size_t size_;
};

}  // namespace bench
