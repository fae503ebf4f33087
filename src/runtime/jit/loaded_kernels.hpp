// The kernels that one device has loaded, found by their source.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/backend.hpp"
#include "support/lru_cache.hpp"

namespace dsl::detail {

class LoadedKernels {
 public:
  /// By source. Kernels that are still null have yet to be found.
  using Wanted = std::map<std::string_view, KernelPtr>;

  /// One kernel for each source. `complete` fills in those that are not loaded yet.
  std::vector<KernelPtr> get(std::span<const std::string> sources,
                             const std::function<void(Wanted&)>& complete);

 private:
  static constexpr std::size_t capacity = 1024;

  /// Returns whether all are found now.
  bool find(Wanted& wanted);

  LruCache<std::string, KernelPtr> cache_;
};

}  // namespace dsl::detail
