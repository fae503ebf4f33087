// The handles of the emulated cuSOLVER, and the workspaces of its 64-bit routines.
#pragma once

#include <map>

#include "emulator/contexts.hpp"
#include "emulator/device_memory.hpp"
#include "emulator/state.hpp"

namespace sparsefuse_test::emulator {

struct SolverParams {};

/// The host workspaces of the calls that are not known to be done, each with its matrix.
struct BusyHostWorkspaces {
  std::map<const void*, const void*> matrix_of;
};

inline auto& solver_handles() { return immortal<Registry<cusolverDnHandle_t, LibraryHandle>>(); }
inline auto& solver_params() { return immortal<Registry<cusolverDnParams_t, SolverParams>>(); }

/// What a 64-bit routine and its query have in common.
struct SolverProblem {
  SolverProblem(cusolverDnHandle_t handle, cusolverDnParams_t params, std::int64_t n,
                cudaDataType type, std::int64_t lda, cudaDataType compute_type)
      : device_need(1024 + 8 * n), host_need(24 + n) {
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

  /// Checks both workspaces and leaves garbage in them. Returns the device's.
  Bytes use_workspaces(const void* matrix, void* device, std::size_t device_size, void* host,
                       std::size_t host_size) const {
    require(device_size >= device_need, "the device workspace is short: {} bytes of {}",
            device_size, device_need);
    require(host_size >= host_need, "the host workspace is short: {} bytes of {}", host_size,
            host_need);
    require(std::bit_cast<std::uintptr_t>(device) % 256 == 0, "the device workspace is misaligned");
    require(std::bit_cast<std::uintptr_t>(host) % 16 == 0, "the host workspace is misaligned");
    require_host_pointer(host, "the host workspace");
    const Bytes bytes = device_bytes(device, device_size, "the device workspace");

    auto& busy = immortal<BusyHostWorkspaces>().matrix_of;
    const auto [user, is_new] = busy.emplace(host, matrix);
    require(user->second == matrix, "the host workspace may still be in use for another matrix");
    if (is_new) state().unfinished.emplace_back([&busy, host] { busy.erase(host); });

    const DeviceAccess access{bytes};
    fill_with_garbage(device, device_size);
    fill_with_garbage(host, host_size);
    return bytes;
  }

  std::size_t device_need, host_need;
};

}  // namespace sparsefuse_test::emulator
