#include "support/allocations.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SPARSEFUSE_SANITIZER_OWNS_MALLOC
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SPARSEFUSE_SANITIZER_OWNS_MALLOC
#endif
#endif

namespace sparsefuse_test {
namespace {

constinit std::atomic<std::int64_t> heap_allocations = 0;

}  // namespace

#if defined(SPARSEFUSE_SANITIZER_OWNS_MALLOC)

extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t),
                                                         void (*)(const volatile void*));

static bool start_counting_allocations() {
  return __sanitizer_install_malloc_and_free_hooks(
             [](const volatile void*, size_t) { ++heap_allocations; },
             [](const volatile void*) {}) != 0;
}

#elif defined(__GLIBC__)

// A program's own definitions take the place of glibc's, in every library that it loads.
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t bytes) noexcept {
  ++heap_allocations;
  return __libc_malloc(bytes);
}

void* calloc(size_t count, size_t bytes) noexcept {
  ++heap_allocations;
  return __libc_calloc(count, bytes);
}

void* realloc(void* block, size_t bytes) noexcept {
  ++heap_allocations;
  return __libc_realloc(block, bytes);
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++heap_allocations;
  return __libc_memalign(alignment, bytes);
}

int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  *block = aligned_alloc(alignment, bytes);
  return *block == nullptr ? ENOMEM : 0;
}
}

static bool start_counting_allocations() { return true; }

#else

static bool start_counting_allocations() { return false; }

#endif

std::optional<std::int64_t> allocations_during(const std::function<void()>& action) {
  static const bool counting = start_counting_allocations();
  const std::int64_t before = heap_allocations;
  action();
  return counting ? std::optional(heap_allocations - before) : std::nullopt;
}

}  // namespace sparsefuse_test
