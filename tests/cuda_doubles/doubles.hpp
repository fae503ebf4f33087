// Strict stand-ins for the CUDA driver, NVRTC, cuSPARSE and cuBLAS, which need no GPU.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/cuda/api.hpp"

namespace sparsefuse_test::cuda_doubles {

/// Makes the library load the doubles. Calling it again changes nothing.
void install();
dsl::detail::cuda_api::SymbolSource& symbols();

enum class ThreadOrder { forward, reversed, shuffled };

/// The order in which the blocks of a grid, and the threads of a block, get to run.
void set_thread_order(ThreadOrder order);
ThreadOrder thread_order();

/// The computer that the doubles pretend to be.
struct Machine {
  bool driver_installed = true;
  bool stub_driver = false;
  int driver_version = 13000;
  int devices = 2;
  int major = 9;
  int minor = 0;
  bool has_nvrtc = true;
  bool has_cusparse = true;
  bool has_cublas = true;
  /// Bytes on each device.
  std::size_t memory = std::size_t{16} << 30;
};

void set_machine(Machine machine);

/// The first million calls since `clear_calls`, named as in the manuals. `cuGetErrorName` is left
/// out.
std::vector<std::string> calls();
/// Also forgets `fail_call`, `failed_call` and `fail_next_launch_asynchronously`.
void clear_calls();
/// The call with this index in `calls` returns an error and has no effect, except that a call
/// which releases something still does so.
void fail_call(std::size_t index);
/// The name of the call that `fail_call` hit, or "" if it has not been reached.
std::string failed_call();
/// The next launch succeeds. The synchronize after it returns CUDA_ERROR_ILLEGAL_ADDRESS, and all
/// later calls fail too, except NVRTC's and those that push or pop a context.
void fail_next_launch_asynchronously();

/// What has been acquired and not yet released.
struct Live {
  long allocations = 0;
  long modules = 0;
  long programs = 0;
  long descriptors = 0;
  long handles = 0;
  long pushed_contexts = 0;

  bool operator==(const Live&) const = default;
};

Live live();

/// Describes each broken protocol and kernel fault since the last call. The offending call
/// returned an error status too.
std::vector<std::string> take_violations();

}  // namespace sparsefuse_test::cuda_doubles
