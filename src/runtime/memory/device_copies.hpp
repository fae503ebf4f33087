// Copies on GPUs of data that never changes. Each is made on first use and dies with the data.
#pragma once

#include <map>
#include <memory>

#include "support/locks.hpp"

namespace dsl::detail {

class DeviceCopies {
 public:
  /// `upload()` returns a `std::shared_ptr` to a new copy.
  template <class Upload>
  const void* on(int ordinal, Upload upload) const {
    auto lock = hold(Lock::patterns);
    if (const auto found = copies_.find(ordinal); found != copies_.end())
      return found->second.get();
    lock.unlock();
    const std::shared_ptr<const void> copy = upload();
    lock.lock();
    return copies_.try_emplace(ordinal, copy).first->second.get();
  }

 private:
  mutable std::map<int, std::shared_ptr<const void>> copies_;
};

}  // namespace dsl::detail
