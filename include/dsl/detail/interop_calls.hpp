// The compiled side of <dsl/eigen.hpp> and <dsl/dlpack.hpp>, which knows neither library.
#pragma once

#include <functional>
#include <string_view>

#include "dsl/detail/term.hpp"

namespace dsl::detail {

/// `view`, which now calls `release` once nothing uses its memory, work on a GPU included. If this
/// throws, `release` is never called.
TermPtr with_release(const Term& view, std::function<void()> release);

/// Readies a tensor for a library that may write to it, and on any stream: waits for its device.
/// Throws `Error` if it is read-only.
void prepare_for_export(std::string_view call, const Term& tensor);

/// Throws `DeviceError` unless the tensor is in the host's memory.
void check_on_host(std::string_view call, const Term& tensor);

struct CsrIndices {
  const void* offsets;
  const void* cols;
};

/// A sparse tensor's indices on the host, in the given width. They live as long as its pattern.
/// Throws `IndexError` if they do not fit.
CsrIndices csr_indices(std::string_view call, const Term& tensor, bool wide);

}  // namespace dsl::detail
