// Process-wide settings and counters.
#pragma once

#include <cstdint>
#include <memory>

#include "dsl/device.hpp"

namespace dsl {

namespace detail {
class CallersStream;
}  // namespace detail

/// Totals since the process began.
struct Stats {
  std::int64_t kernels_compiled = 0;   ///< kernels that a compiler built
  std::int64_t kernel_cache_hits = 0;  ///< kernels that a new plan found in memory or on disk
  std::int64_t plans_built = 0;        ///< runs of the planner
  std::int64_t workspace_queries = 0;  ///< workspace sizes asked of a vendor library
};

/// The counters now.
Stats stats();

/// Sets how many threads CPU steps use. The default follows `OMP_NUM_THREADS`.
void set_num_threads(int count);

/// How many threads CPU steps use.
int num_threads();

/// Waits for all work started so far. CPU work is complete when its call returns.
void synchronize();

/// While it lives, this thread's work on a GPU goes to a stream of the caller's. That work, and
/// whatever else is put on the stream meanwhile, comes after the library's earlier work and before
/// its later work, with no wait. Scopes nest, and each must end in the thread that began it.
class StreamScope {
 public:
  /// `stream` is a `cudaStream_t` or a `CUstream` of that GPU, and must outlive the scope. Null is
  /// the legacy default stream. For the CPU the scope does nothing.
  StreamScope(Device device, void* stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  std::unique_ptr<detail::CallersStream> stream_;
};

/// Gives back the memory that is only kept for reuse, on every device: the pools of freed blocks,
/// and the cached patterns. Tensors and plans keep theirs.
void release_memory();

}  // namespace dsl
