#include "emulator/fiber.hpp"

#include <sys/mman.h>

#include <boost/context/detail/fcontext.hpp>
#include <new>

#include "emulator/address_sanitizer.hpp"

namespace sparsefuse_test::emulator {
namespace {

// boost::context::fiber tells AddressSanitizer of a switch only in its far slower ucontext build.
namespace fcontext = boost::context::detail;

constexpr std::size_t stack_bytes = std::size_t{1} << 20;
constexpr std::size_t stack_guard_bytes = std::size_t{64} << 10;

}  // namespace

template <class Transfer>
Fiber& Fiber::arrive(Transfer from) {
  Fiber& previous = *static_cast<Fiber*>(from.data);
  Fiber& self = *previous.successor_;
  previous.context_ = from.fctx;
  if (address_sanitized()) {
    __sanitizer_finish_switch_fiber(self.fake_stack_, &previous.bottom_, &previous.size_);
  }
  return self;
}

Fiber::Fiber(void (*body)())
    : body_(body),
      mapping_(mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(mapping_, stack_guard_bytes, PROT_NONE);
  // Stacks that all began at the same offset would compete for the same cache sets.
  static std::size_t made = 0;
  char* const bottom = static_cast<char*>(mapping_) + stack_guard_bytes;
  bottom_ = bottom;
  size_ = stack_bytes - stack_guard_bytes - made++ % 128 * 576;
  context_ = fcontext::make_fcontext(bottom + size_, size_,
                                     [](fcontext::transfer_t from) { arrive(from).body_(); });
}

Fiber::~Fiber() {
  if (mapping_ == nullptr) return;
  if (address_sanitized()) __asan_unpoison_memory_region(mapping_, stack_bytes);
  munmap(mapping_, stack_bytes);
}

void Fiber::switch_to(Fiber& next) {
  successor_ = &next;
  if (address_sanitized()) __sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.size_);
  arrive(fcontext::jump_fcontext(next.context_, this));
}

}  // namespace sparsefuse_test::emulator
