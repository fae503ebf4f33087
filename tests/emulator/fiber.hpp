// Stacks that hand control straight to one another.
#pragma once

#include <cstddef>

namespace sparsefuse_test::emulator {

class Fiber {
 public:
  /// Stands for whichever stack first calls `switch_to` on it.
  Fiber() = default;
  /// Runs `body`, which must not return, once something switches here. Throws `std::bad_alloc`.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  /// Objects on the stack are not destroyed.
  ~Fiber();

  /// Suspends this fiber, which must be the running one.
  void switch_to(Fiber& next);

 private:
  template <class Transfer>
  static Fiber& arrive(Transfer from);

  void (*body_)() = nullptr;
  void* mapping_ = nullptr;
  void* context_ = nullptr;
  Fiber* successor_ = nullptr;
  const void* bottom_ = nullptr;
  std::size_t size_ = 0;
  void* fake_stack_ = nullptr;
};

}  // namespace sparsefuse_test::emulator
