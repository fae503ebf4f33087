// The checks that a call is made in the right context. Each throws a `Violation`.
#pragma once

#include <cuda.h>

namespace sparsefuse_test::emulator {

/// The ordinal of the calling thread's current context, or of the work that is running.
int current_device();
void require_current(int device, const char* what);
int device_of(CUcontext context);
CUcontext primary_context(int device);

}  // namespace sparsefuse_test::emulator
