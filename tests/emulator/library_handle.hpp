// What a handle of cuSPARSE, cuBLAS, cuSOLVER or cuDSS stands for. Each function throws a
// `Violation` where a rule is broken.
#pragma once

#include <cublas_v2.h>

#include "emulator/streams.hpp"

namespace sparsefuse_test::emulator {

class LibraryHandle {
 public:
  /// Creating one allocates.
  LibraryHandle() { require_unsafe_calls_allowed(); }

  void require_context() const { require_current(device_, "the handle"); }
  void set_stream(CUstream stream);
  void require_ready() const { ready_stream(); }
  void require_no_capture(const char* why) const;

  /// Queues a routine, which must hold copies of the host's scalars.
  Ticket launch(Capturable capturable, std::function<void()> routine) const;
  /// For a routine that the emulator runs in its call: runs what is ahead of it in the stream.
  void catch_up() const;

 private:
  Stream& ready_stream() const;

  int device_ = current_device();
  std::optional<CUstream> stream_;
};

/// Queues a routine of cuBLAS, which may use the handle's workspace.
void launch_blas(cublasHandle_t handle, std::function<void()> routine);

}  // namespace sparsefuse_test::emulator
