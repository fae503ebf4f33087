// A caller's thread may have very little stack, and the frames of generated kernels, BLAS and NVRTC
// can be large. Such work moves to a spare stack, on the same thread.
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

namespace dsl::detail {

/// Enough for the library's own code and its calls into BLAS and LAPACK.
inline constexpr std::size_t stack_for_running = std::size_t{512} << 10;
/// Enough for a generated kernel, apart from the rows or matrices that it keeps.
inline constexpr std::size_t stack_for_kernel_calls = std::size_t{128} << 10;
/// Enough for the planner and NVRTC.
inline constexpr std::size_t stack_for_planning = std::size_t{4} << 20;

/// What is left of the current stack; 0 on one of unknown size, such as a coroutine's.
std::size_t stack_left();

/// Passes on what `call` throws. Throws `MemoryError` if no stack can be had.
void call_on_spare_stack(std::size_t bytes, void (*call)(const void*), const void* work);

/// Unmaps the spare stacks that are not in use.
void release_spare_stacks();

/// Returns `work()`, which gets at least `bytes` of stack.
template <class Work>
auto with_stack_room(std::size_t bytes, const Work& work) -> decltype(work()) {
  if (stack_left() >= bytes) return work();
  if constexpr (std::is_void_v<decltype(work())>) {
    call_on_spare_stack(
        bytes, [](const void* erased) { (*static_cast<const Work*>(erased))(); }, &work);
  } else {
    std::optional<decltype(work())> result;
    with_stack_room(bytes, [&] { result.emplace(work()); });
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the call has set it, or has thrown
    return *std::move(result);
  }
}

}  // namespace dsl::detail
