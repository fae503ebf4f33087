// Whether this build of the library is sanitized, and what sanitizers must be told.
#pragma once

#include <string_view>

// These are null unless the program runs under ThreadSanitizer, whether or not the library does.
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);

namespace dsl::detail {

/// What follows -fsanitize=, or nothing. Generated kernels are compiled with the same.
inline constexpr std::string_view sanitizers = SPARSEFUSE_SANITIZERS;

/// AddressSanitizer sees an overrun only at the edge of an allocation, so nothing is pooled or
/// shared.
inline constexpr bool allocations_are_exact = sanitizers.find("address") != std::string_view::npos;

inline bool thread_sanitizer_is_watching() { return __tsan_acquire != nullptr; }

/// Shows ThreadSanitizer an order that the OpenMP runtime enforces out of its sight: what a thread
/// did before `give` happens before what another does after `take`.
class Handover {
 public:
  void give() {
    if (thread_sanitizer_is_watching()) __tsan_release(this);
  }
  void take() {
    if (thread_sanitizer_is_watching()) __tsan_acquire(this);
  }
};

}  // namespace dsl::detail
