#include "runtime/jit/loaded_kernels.hpp"

#include "runtime/counters.hpp"
#include "support/locks.hpp"

namespace dsl::detail {

std::vector<KernelPtr> LoadedKernels::get(std::span<const std::string> sources,
                                          const std::function<void(Wanted&)>& complete) {
  Wanted wanted;
  for (const std::string& source : sources) wanted[source];
  if (!find(wanted)) {
    // One thread compiles at a time, and those that waited find what it made.
    const auto compiling = hold(Lock::compiler);
    if (!find(wanted)) complete(wanted);
    const auto lock = hold(Lock::kernels);
    for (const auto& [source, kernel] : wanted) cache_.insert(source, kernel);
    cache_.trim_to(capacity);
  }
  std::vector<KernelPtr> kernels;
  kernels.reserve(sources.size());
  for (const std::string& source : sources) kernels.push_back(wanted[source]);
  return kernels;
}

bool LoadedKernels::find(Wanted& wanted) {
  const auto lock = hold(Lock::kernels);
  bool complete = true;
  for (auto& [source, kernel] : wanted) {
    if (kernel) continue;
    kernel = cache_.find(source);
    if (kernel) ++counters.kernel_cache_hits;
    complete = complete && kernel;
  }
  return complete;
}

}  // namespace dsl::detail
