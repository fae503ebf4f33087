// An array of indices, in the memory of the host or of a GPU.
#pragma once

#include <cstdint>
#include <memory>

#include "dsl/detail/types.hpp"
#include "dsl/device.hpp"
#include "runtime/memory/device_copies.hpp"
#include "runtime/memory/host_memory.hpp"

namespace dsl::detail {

/// 32- or 64-bit integers. Only those on the host can be read or written through this class.
class IndexArray {
 public:
  IndexArray() = default;
  IndexArray(Index size, bool wide, Device device = cpu(), Contents contents = Contents::any);
  /// The caller's array, which is only ever read.
  static IndexArray borrowed(const void* data, bool wide);
  static IndexArray borrowed(const void* data, Index size, bool wide, Device device);
  /// 0, 1, 2 and so on.
  static IndexArray counting(Index size, bool wide, Device device);

  /// The first `size` indices, in memory of their own on the same device.
  IndexArray copy(Index size, bool wide) const;
  /// The same, on any device.
  IndexArray sent_to(Device to, Index size) const;

  /// Whether their first `size` indices are equal.
  bool starts_like(const IndexArray& other, Index size) const;

  static Index bytes_for(Index size, bool wide);

  Index operator[](Index at) const {
    return wide_ ? as<std::int64_t>()[at] : as<std::int32_t>()[at];
  }

  void set(Index at, Index value) const {
    if (wide_) {
      writable<std::int64_t>()[at] = value;
    } else {
      writable<std::int32_t>()[at] = static_cast<std::int32_t>(value);
    }
  }

  template <class I>
  const I* as() const {
    return static_cast<const I*>(data_);
  }
  /// Calls `body` with a pointer of the array's own width.
  template <class Body>
  decltype(auto) visit(const Body& body) const {
    return wide_ ? body(as<std::int64_t>()) : body(as<std::int32_t>());
  }
  const void* data() const { return data_; }
  bool wide() const { return wide_; }
  /// Whether it needs none of the caller's memory.
  bool owned() const { return storage_ && storage_->owned; }
  Device device() const { return storage_ ? storage_->device : cpu(); }

  // The rest are not for an array that is borrowed without its size.
  template <class I>
  I* writable() const {
    return static_cast<I*>(writable_data());
  }
  template <class Body>
  decltype(auto) visit_writable(const Body& body) const {
    return wide_ ? body(writable<std::int64_t>()) : body(writable<std::int32_t>());
  }
  void* writable_data() const { return const_cast<void*>(data_); }
  Index bytes() const { return storage_->bytes; }
  Index size() const { return bytes() / bytes_for(1, wide_); }
  const std::shared_ptr<void>& memory() const { return storage_->memory; }
  const DeviceCopies& copies() const { return storage_->copies; }

 private:
  struct Storage {
    std::shared_ptr<void> memory;
    Index bytes = 0;
    Device device;
    bool owned = true;
    DeviceCopies copies;
  };

  std::shared_ptr<const Storage> storage_;
  const void* data_ = nullptr;
  bool wide_ = false;
};

}  // namespace dsl::detail
