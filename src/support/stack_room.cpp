#include "support/stack_room.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <bit>
#include <cstdint>
#include <exception>
#include <utility>

#include "dsl/errors.hpp"
#include "support/block_pool.hpp"
#include "support/index_arithmetic.hpp"
#include "support/never_destroyed.hpp"
#include "support/sanitizers.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t stack_guard_bytes = std::size_t{1} << 20;
constexpr std::size_t most_spare_stacks = 256;

struct StackBounds {
  std::uintptr_t bottom = 0;
  std::size_t bytes = 0;
  bool is_set = false;
};

constinit thread_local StackBounds current_stack;

StackBounds stack_of_this_thread() {
  void* bottom = nullptr;
  std::size_t bytes = 0;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &bottom, &bytes);
    pthread_attr_destroy(&attributes);
  }
  return {reinterpret_cast<std::uintptr_t>(bottom), bytes, true};
}

BlockPool& spare_stacks() {
  return never_destroyed([] {
    return BlockPool(most_spare_stacks, max_index,
                     [](BlockPool::Block block) { munmap(block.start, block.bytes); });
  });
}

/// Its lowest addresses are the guard. Only the pages that are touched take memory.
BlockPool::Block take_spare_stack(std::size_t wanted) {
  // The extra room usually spares nested calls a stack of their own.
  const std::size_t bytes = std::bit_ceil(stack_guard_bytes + wanted + stack_for_planning);
  if (void* const start = spare_stacks().take(bytes)) return {start, bytes};
  void* const start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (start == MAP_FAILED)
    throw MemoryError("this thread's stack is too small, and the system refused a larger one");
  mprotect(start, stack_guard_bytes, PROT_NONE);
  return {start, bytes};
}

/// One call on another stack. An exception cannot unwind across the two, so it is carried over.
class StackSwitch {
 public:
  StackSwitch(void (*call)(const void*), const void* work) : call_(call), work_(work) {}

  std::exception_ptr run_on(std::byte* bottom, std::size_t bytes) {
    getcontext(&callee_);
    callee_.uc_stack = {.ss_sp = bottom, .ss_flags = 0, .ss_size = bytes};
    callee_.uc_link = &caller_;
    makecontext(&callee_, enter, 0);
    entering = this;
    const StackBounds own =
        std::exchange(current_stack, {reinterpret_cast<std::uintptr_t>(bottom), bytes, true});
    announce_stack_switch(&sanitizer_state_, bottom, bytes);
    go_and_return();
    confirm_stack_switch(sanitizer_state_, nullptr, nullptr);
    current_stack = own;
    return failure_;
  }

 private:
  /// This is `swapcontext`, on which AddressSanitizer would print a warning.
  void go_and_return() {
    getcontext(&caller_);
    if (!has_returned_) setcontext(&callee_);
  }

  static void enter() noexcept {
    StackSwitch& self = *entering;
    confirm_stack_switch(nullptr, &self.caller_bottom_, &self.caller_bytes_);
    try {
      self.call_(self.work_);
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    self.has_returned_ = true;
    announce_stack_switch(nullptr, self.caller_bottom_, self.caller_bytes_);
  }

  /// `makecontext` cannot pass a pointer.
  static constinit inline thread_local StackSwitch* entering = nullptr;

  void (*call_)(const void*);
  const void* work_;
  ucontext_t caller_ = {}, callee_ = {};
  volatile bool has_returned_ = false;
  std::exception_ptr failure_;
  void* sanitizer_state_ = nullptr;
  const void* caller_bottom_ = nullptr;
  std::size_t caller_bytes_ = 0;
};

}  // namespace

std::size_t stack_left() {
  StackBounds& stack = current_stack;
  if (!stack.is_set) stack = stack_of_this_thread();
  const std::size_t left =
      reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.bottom;
  return left <= stack.bytes ? left : 0;
}

void call_on_spare_stack(std::size_t bytes, void (*call)(const void*), const void* work) {
  const BlockPool::Block stack = take_spare_stack(bytes);
  const std::exception_ptr failure =
      StackSwitch(call, work)
          .run_on(static_cast<std::byte*>(stack.start) + stack_guard_bytes,
                  stack.bytes - stack_guard_bytes);
  spare_stacks().give_back(stack);
  if (failure) std::rethrow_exception(failure);
}

void release_spare_stacks() { spare_stacks().release_all(); }

}  // namespace dsl::detail
