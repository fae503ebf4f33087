// The compiled side of <dsl/eigen.hpp> and <dsl/dlpack.hpp>, which knows neither library.
#pragma once

#include <functional>
#include <string_view>

#include "dsl/detail/term.hpp"

namespace dsl::detail {

/// Which devices may be at work on another library's memory. Every GPU reaches pinned and managed
/// memory.
enum class UsedBy : bool { its_device, every_gpu };

/// `view`, once the work that its lender has started on any stream is done. It calls `release` when
/// nothing uses its memory, work on a GPU included. If this throws, `release` is never called.
TermPtr borrow(const Term& view, UsedBy used_by, std::function<void()> release);

/// The tensor's memory, for a library that may use it on any stream. This waits for the device, and
/// so does the result before it lets go of the memory.
Array lend(const Term& tensor);

/// Throws `Error` if the tensor is read-only, for a receiver that cannot be told so.
void check_receiver_may_write(std::string_view call, const Term& tensor);

/// The same storage, which cannot be written through the result.
TermPtr as_read_only(const Term& tensor);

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
