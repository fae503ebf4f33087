// The part of NCCL 2's binary interface that is used, so that building needs no header of its.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/cuda/driver/api.hpp"

namespace dsl::detail::cuda_api {
namespace nccl {

using Communicator = struct OpaqueCommunicator*;

struct UniqueId {
  std::array<std::byte, 128> bytes;
};

enum class Status {
  success = 0,
  cuda_error = 1,
  system_error = 2,
  internal_error = 3,
  invalid_argument = 4,
  invalid_usage = 5,
  remote_error = 6,
};

enum class Type { uint8 = 1 };

void check(Status status, const char* call);

}  // namespace nccl

// clang-format off
#define SPARSEFUSE_NCCL_CALLS(X)                                                                   \
  X(ncclGetUniqueId, nccl::UniqueId*)                                                              \
  X(ncclCommInitRank, nccl::Communicator*, int, nccl::UniqueId, int)                               \
  X(ncclCommAbort, nccl::Communicator)                                                             \
  X(ncclCommGetAsyncError, nccl::Communicator, nccl::Status*)                                      \
  X(ncclGroupStart, void)                                                                          \
  X(ncclGroupEnd, void)                                                                            \
  X(ncclSend, const void*, std::size_t, nccl::Type, int, nccl::Communicator, CUstream)             \
  X(ncclRecv, void*, std::size_t, nccl::Type, int, nccl::Communicator, CUstream)
// clang-format on

struct Nccl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member of that name
#define SPARSEFUSE_CALL(function, ...) Call<nccl::Status(__VA_ARGS__)> function = {#function};
  SPARSEFUSE_NCCL_CALLS(SPARSEFUSE_CALL)
#undef SPARSEFUSE_CALL
};

/// Throws a `DeviceError` that says what is missing.
Nccl load_nccl();

}  // namespace dsl::detail::cuda_api
