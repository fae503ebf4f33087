// Whether this build of the library is sanitized, and what sanitizers must be told.
#pragma once

#include <cstddef>
#include <string_view>

// These are null unless the program runs under ThreadSanitizer, whether or not the library does.
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);

// Likewise for AddressSanitizer.
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void** state, const void* bottom,
                                                             std::size_t bytes);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void* state, const void** old_bottom,
                                                              std::size_t* old_bytes);

namespace dsl::detail {

/// What follows -fsanitize=, or nothing. Generated kernels are compiled with the same.
inline constexpr std::string_view sanitizers = SPARSEFUSE_SANITIZERS;

/// AddressSanitizer sees an overrun only at the edge of an allocation, so nothing is pooled or
/// shared.
inline constexpr bool allocations_are_exact = sanitizers.find("address") != std::string_view::npos;

inline bool thread_sanitizer_is_watching() { return __tsan_acquire != nullptr; }

/// Tells AddressSanitizer of the stack that comes next. With no `state`, this one is done with.
inline void announce_stack_switch(void** state, const void* bottom, std::size_t bytes) {
  if (__sanitizer_start_switch_fiber != nullptr)
    __sanitizer_start_switch_fiber(state, bottom, bytes);
}

inline void confirm_stack_switch(void* state, const void** old_bottom, std::size_t* old_bytes) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(state, old_bottom, old_bytes);
}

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
