// The part of cuDSS 1's binary interface that is used, so that building needs no header of its.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/cuda/driver/api.hpp"

namespace dsl::detail::cuda_api {
namespace dss {

using Handle = struct OpaqueHandle*;
using Config = struct OpaqueConfig*;
using Data = struct OpaqueData*;  ///< an analysis and its factors
using Matrix = struct OpaqueMatrix*;

enum class Status {
  success = 0,
  not_initialized = 1,
  out_of_memory = 2,
  invalid_value = 3,
  not_supported = 4,
  execution_failed = 5,
  internal_error = 6,
};

enum class Phase { analysis = 0x3, factorization = 0x4, solve = 0x3f0 };

enum class Setting {
  matching = 3,       ///< an `int`; 0 is none
  transposed = 4,     ///< an `int`, 0 or 1
  pivot_epsilon = 9,  ///< a `double`, which replaces smaller pivots
  batch = 18,         ///< an `int`: so many matrices on one pattern, their values end to end
};

enum class Finding {
  info = 0,            ///< an `int`; 0 unless a factorization failed since it was last set
  factor_entries = 1,  ///< an `int64_t`
  diagonal = 8,        ///< of each L in L L.t(), or each U in L U
  memory = 13,         ///< `MemoryEstimates`
};

struct MemoryEstimates {
  std::int64_t kept_on_device, peak_on_device, others[14];
};

enum class Structure { general = 0, positive_definite = 3 };
enum class Stored { whole = 0 };
enum class Base { zero = 0 };
enum class Order { column_major = 0 };

void check(Status status, const char* call);

}  // namespace dss

// clang-format off
#define SPARSEFUSE_CUDSS_CALLS(X)                                                                  \
  X(cudssCreate, dss::Handle*)                                                                     \
  X(cudssDestroy, dss::Handle)                                                                     \
  X(cudssSetStream, dss::Handle, CUstream)                                                         \
  X(cudssConfigCreate, dss::Config*)                                                               \
  X(cudssConfigDestroy, dss::Config)                                                               \
  X(cudssConfigSet, dss::Config, dss::Setting, const void*, std::size_t)                           \
  X(cudssDataCreate, dss::Handle, dss::Data*)                                                      \
  X(cudssDataDestroy, dss::Handle, dss::Data)                                                      \
  X(cudssDataSet, dss::Handle, dss::Data, dss::Finding, const void*, std::size_t)                  \
  X(cudssDataGet, dss::Handle, dss::Data, dss::Finding, void*, std::size_t, std::size_t*)          \
  X(cudssMatrixCreateDn, dss::Matrix*, std::int64_t, std::int64_t, std::int64_t, const void*,      \
    cudaDataType, dss::Order)                                                                      \
  X(cudssMatrixCreateCsr, dss::Matrix*, std::int64_t, std::int64_t, std::int64_t, const void*,     \
    const void*, const void*, const void*, cudaDataType, cudaDataType, cudaDataType,               \
    dss::Structure, dss::Stored, dss::Base)                                                        \
  X(cudssMatrixDestroy, dss::Matrix)                                                               \
  X(cudssExecute, dss::Handle, dss::Phase, dss::Config, dss::Data, dss::Matrix, dss::Matrix,       \
    dss::Matrix)
// clang-format on

struct Cudss {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member of that name
#define SPARSEFUSE_CALL(function, ...) Call<dss::Status(__VA_ARGS__)> function = {#function};
  SPARSEFUSE_CUDSS_CALLS(SPARSEFUSE_CALL)
#undef SPARSEFUSE_CALL
};

/// Null if it is not installed. It looks again on the next call.
const Cudss* cudss();

}  // namespace dsl::detail::cuda_api
