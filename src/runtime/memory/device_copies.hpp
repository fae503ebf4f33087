// Copies on GPUs of data that never changes. Each is made on first use and dies with the data.
#pragma once

#include <forward_list>
#include <memory>

#include "support/locks.hpp"

namespace dsl::detail {

class DeviceCopies {
 public:
  /// `upload()` returns a `std::shared_ptr` to a new copy.
  template <class Upload>
  const void* on(int ordinal, Upload upload) const {
    auto lock = hold(Lock::patterns);
    if (const void* known = find(ordinal)) return known;
    lock.unlock();
    const std::shared_ptr<const void> copy = upload();
    lock.lock();
    if (const void* known = find(ordinal)) return known;
    return copies_.emplace_front(ordinal, copy).second.get();
  }

 private:
  const void* find(int ordinal) const {
    for (const auto& [place, copy] : copies_) {
      if (place == ordinal) return copy.get();
    }
    return nullptr;
  }

  /// Every index array has one, and most stay empty.
  mutable std::forward_list<std::pair<int, std::shared_ptr<const void>>> copies_;
};

}  // namespace dsl::detail
