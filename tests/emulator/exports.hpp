// Turns a function that is named like a vendor's into its stand-in: locked, logged, made to fail on
// request, and with violations turned into a status.
#pragma once

#include <exception>
#include <map>
#include <mutex>
#include <string_view>
#include <type_traits>
#include <utility>

#include "emulator/state.hpp"
#include "runtime/cuda/driver/cudss_api.hpp"
#include "runtime/cuda/driver/nccl_api.hpp"

namespace sparsefuse_test::emulator {

/// By the names that the headers' macros expand to.
using Exports = std::map<std::string_view, void*>;

Exports context_exports();
Exports stream_exports();
Exports event_exports();
Exports capture_exports();
Exports graph_exports();
Exports graph_launch_exports();
Exports memory_exports();
Exports copy_exports();
Exports module_exports();
Exports peer_exports();
Exports nvrtc_exports();
Exports cusparse_exports();
Exports spgemm_exports();
Exports spsm_exports();
Exports csr2csc_exports();
Exports cudss_exports();
Exports cublas_exports();
Exports cublas_factorization_exports();
Exports cusolver_exports();
Exports cusolver_decomposition_exports();

void provide_nccl(Exports exports);

enum class Verdict { proceed, injected_failure, device_fault };

/// Logs a call, and says what becomes of it. The lock must be held.
Verdict admit(const char* name);
/// Whether a call has its effect even when it fails.
bool releases(std::string_view name);

template <class Status>
Status error_for(Verdict verdict, CUresult violated = CUDA_ERROR_INVALID_VALUE) {
  const auto pick = [&](Status invalid, Status injected, Status faulted) {
    if (verdict == Verdict::proceed) return invalid;
    return verdict == Verdict::injected_failure ? injected : faulted;
  };
  if constexpr (std::is_same_v<Status, CUresult>) {
    return pick(violated, CUDA_ERROR_UNKNOWN, CUDA_ERROR_ILLEGAL_ADDRESS);
  } else if constexpr (std::is_same_v<Status, nvrtcResult>) {
    return pick(NVRTC_ERROR_INVALID_INPUT, NVRTC_ERROR_INTERNAL_ERROR, NVRTC_ERROR_INTERNAL_ERROR);
  } else if constexpr (std::is_same_v<Status, cusparseStatus_t>) {
    return pick(CUSPARSE_STATUS_INVALID_VALUE, CUSPARSE_STATUS_INTERNAL_ERROR,
                CUSPARSE_STATUS_EXECUTION_FAILED);
  } else if constexpr (std::is_same_v<Status, dsl::detail::cuda_api::dss::Status>) {
    return pick(Status::invalid_value, Status::internal_error, Status::execution_failed);
  } else if constexpr (std::is_same_v<Status, dsl::detail::cuda_api::nccl::Status>) {
    return pick(Status::invalid_usage, Status::system_error, Status::cuda_error);
  } else if constexpr (std::is_same_v<Status, cusolverStatus_t>) {
    return pick(CUSOLVER_STATUS_INVALID_VALUE, CUSOLVER_STATUS_INTERNAL_ERROR,
                CUSOLVER_STATUS_EXECUTION_FAILED);
  } else {
    return pick(CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_INTERNAL_ERROR,
                CUBLAS_STATUS_EXECUTION_FAILED);
  }
}

/// Records the exception that is being handled, if it is a broken rule, and gives its status.
CUresult report_current_exception(const char* name);

template <auto Function, class Signature>
struct Doubled;

template <auto Function, class Status, class... Parameters>
struct Doubled<Function, Status(Parameters...)> {
  static inline const char* name = nullptr;

  static Status call(Parameters... arguments) {
    std::unique_lock lock(state().mutex, std::defer_lock);
    Verdict verdict = Verdict::proceed;
    try {
      if (is_in_callback) throw Violation("a callback may not call it", CUDA_ERROR_NOT_PERMITTED);
      lock.lock();
      verdict = admit(name);
      if (verdict != Verdict::proceed && !releases(name)) return error_for<Status>(verdict);
      const Status status = Function(arguments...);
      return verdict == Verdict::proceed ? status : error_for<Status>(verdict);
    } catch (const std::exception&) {
      return error_for<Status>(verdict, report_current_exception(name));
    }
  }

  static Exports::value_type exported(const char* manual_name, const char* symbol) {
    name = manual_name;
    return {symbol, reinterpret_cast<void*>(&call)};
  }
};

#define SPARSEFUSE_EXPANDED_NAME(function) #function
#define SPARSEFUSE_EMULATED(function)                             \
  Doubled<&(function), decltype(::function)>::exported(#function, \
                                                       SPARSEFUSE_EXPANDED_NAME(function))

/// The installed library's own function. The library must be open.
#define SPARSEFUSE_REAL(library, function)                                                   \
  reinterpret_cast<decltype(&::function)>(dsl::detail::cuda_api::installed_libraries().find( \
      dsl::detail::cuda_api::Library::library, SPARSEFUSE_EXPANDED_NAME(function)))

}  // namespace sparsefuse_test::emulator
