// The handles of the emulated cuSOLVER, and the workspaces of its 64-bit routines.
#pragma once

#include <map>

#include "emulator/dense_factors.hpp"
#include "emulator/library_handle.hpp"

namespace sparsefuse_test::emulator {

struct SolverParams {};

/// The last call that was given a host workspace.
struct HostWorkspaceUse {
  const void* matrix = nullptr;
  Ticket ticket = 0;
};

inline auto& solver_handles() { return immortal<Registry<cusolverDnHandle_t, LibraryHandle>>(); }
inline auto& solver_params() { return immortal<Registry<cusolverDnParams_t, SolverParams>>(); }

/// Queues a routine, which leaves garbage in its workspace.
template <class Routine>
Ticket launch_solver(cusolverDnHandle_t handle, Bytes workspace, Routine routine) {
  return solver_handles().at(handle, "the handle").launch(Capturable::never, [=] {
    const DeviceAccess access;
    fill_with_garbage(const_cast<std::byte*>(workspace.data()), workspace.size());
    routine();
  });
}

/// What a 64-bit routine and its query have in common.
struct SolverProblem {
  SolverProblem(cusolverDnHandle_t handle, cusolverDnParams_t params, std::int64_t n,
                cudaDataType type, std::int64_t lda, cudaDataType compute_type)
      : solver(handle), device_need(1024 + 8 * n), host_need(24 + n) {
    solver_handles().at(handle, "the handle").require_ready();
    solver_params().at(params, "the parameter object");
    require(n > 0 && lda >= n, "n is {} and lda is {}", n, lda);
    require(type == CUDA_R_32F || type == CUDA_R_64F, "the type is not float or double");
    require(type == compute_type, "the compute type is not that of A");
  }

  cusolverStatus_t answer(std::size_t* on_device, std::size_t* on_host) const {
    require_host_pointer(on_device, "the device workspace's size");
    require_host_pointer(on_host, "the host workspace's size");
    *on_device = device_need - (state().understates_solver_workspaces ? 1 : 0);
    *on_host = host_need;
    return CUSOLVER_STATUS_SUCCESS;
  }

  /// Checks both workspaces, and that nothing overlaps, and queues the routine. The first array is
  /// A.
  template <class Routine>
  cusolverStatus_t launch(std::initializer_list<Bytes> arrays, void* device,
                          std::size_t device_size, void* host, std::size_t host_size,
                          Routine routine) const {
    require(device_size >= device_need, "the device workspace is short: {} bytes of {}",
            device_size, device_need);
    require(host_size >= host_need, "the host workspace is short: {} bytes of {}", host_size,
            host_need);
    require(std::bit_cast<std::uintptr_t>(device) % 256 == 0, "the device workspace is misaligned");
    require(std::bit_cast<std::uintptr_t>(host) % 16 == 0, "the host workspace is misaligned");
    require_host_pointer(host, "the host workspace");
    const Bytes bytes = device_bytes(device, device_size, "the device workspace");
    require_apart(arrays);
    for (const Bytes array : arrays) require_apart({array, bytes});

    const void* const matrix = arrays.begin()->data();
    HostWorkspaceUse& last = immortal<std::map<const void*, HostWorkspaceUse>>()[host];
    require(last.matrix == matrix || !is_pending(last.ticket),
            "the host workspace may still be in use for another matrix");
    fill_with_garbage(host, host_size);
    last = {matrix, launch_solver(solver, bytes, routine)};
    return CUSOLVER_STATUS_SUCCESS;
  }

  cusolverDnHandle_t solver;
  std::size_t device_need, host_need;
};

}  // namespace sparsefuse_test::emulator
