// The checks that a call is made in the right context. Each throws a `Violation`.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>

namespace sparsefuse_test::emulator {

/// The ordinal of the calling thread's current context.
int current_device();
void require_current(int device, const char* what);
/// The stream must be the default one, or live in the current context.
void require_stream(CUstream stream);

/// What a cuSPARSE, cuBLAS or cuSOLVER handle stands for.
class LibraryHandle {
 public:
  void require_context() const { require_current(device_, "the handle"); }
  void set_stream(CUstream stream);
  void require_ready() const;

 private:
  int device_ = current_device();
  bool has_stream_ = false;
  CUstream stream_ = nullptr;
};

/// The handle must be live.
LibraryHandle& blas_handle(cublasHandle_t handle);

}  // namespace sparsefuse_test::emulator
