// Process-wide objects that serve static destructors and forked children too.
#pragma once

#include <atomic>
#include <memory>

namespace dsl::detail {

/// The one result of the lambda `make`, which is never destroyed. A function's static would have a
/// guard, which stays locked in a child that is forked while another thread holds it.
template <class Make>
auto& never_destroyed(Make make) {
  using T = decltype(make());
  static constinit std::atomic<T*> published = nullptr;
  T* earlier = published;
  if (earlier != nullptr) return *earlier;
  std::unique_ptr<T> fresh(new T(make()));
  return published.compare_exchange_strong(earlier, fresh.get()) ? *fresh.release() : *earlier;
}

}  // namespace dsl::detail
