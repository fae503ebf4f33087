// The process-wide mutexes. A fork waits until none is held, so a child never inherits one locked.
#pragma once

#include <cstdint>
#include <mutex>

namespace dsl::detail {

/// A thread that holds one may only take those after it.
enum class Lock : std::uint8_t {
  compiler,
  blas,
  blas_callers,
  plans,
  kernels,
  recording,
  patterns,
  gpu_handles,
  gpus,
  libraries,
  staging,
  gpu_turns,
  releases,
  pool,
  histories,
  count
};

[[nodiscard]] std::unique_lock<std::mutex> hold(Lock lock);

}  // namespace dsl::detail
