// AddressSanitizer's hooks, which are null in a program that was linked without it.
#pragma once

#include <cstddef>

extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* first, std::size_t size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* first, std::size_t size);
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom,
                                                   std::size_t* old_size);
}

namespace sparsefuse_test::emulator {

inline bool address_sanitized() { return __asan_poison_memory_region != nullptr; }

}  // namespace sparsefuse_test::emulator
