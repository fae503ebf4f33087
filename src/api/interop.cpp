// Memory that is shared with other libraries.
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "api/tensors.hpp"
#include "dsl/detail/interop_calls.hpp"
#include "dsl/errors.hpp"
#include "graph/shapes.hpp"
#include "runtime/diagnostics.hpp"

namespace dsl::detail {
namespace {

/// Another library's memory, which goes back when this dies.
struct MemoryLoan {
  explicit MemoryLoan(Device device) : backend(backend_for(device)) {}
  MemoryLoan(const MemoryLoan&) = delete;
  MemoryLoan& operator=(const MemoryLoan&) = delete;

  ~MemoryLoan() {
    if (!release) return;
    try {
      backend.wait();  // the lender does not know of our stream, and may reuse the memory at once
    } catch (const std::exception& error) {
      log_line(error.what());  // a GPU that has failed reads nothing more
    }
    release();
  }

  const Backend& backend;
  std::function<void()> release;
};

}  // namespace

TermPtr with_release(const Term& view, std::function<void()> release) {
  const auto loan = std::make_shared<MemoryLoan>(view.array.device);
  Array array = view.array;
  array.owner = loan;
  TermPtr tensor = make_tensor(view.type, std::move(array));
  loan->release = std::move(release);  // last, when nothing can fail
  return tensor;
}

void prepare_for_export(std::string_view call, const Term& tensor) {
  if (tensor.array.read_only) {
    throw Error(
        fmt::format("{}: {} is a read-only view, which its receiver could write to; use .clone()",
                    call, name_or(tensor, "the tensor")));
  }
  backend_for(tensor.array.device).wait();
}

void check_on_host(std::string_view call, const Term& tensor) {
  if (tensor.array.device.is_cpu()) return;
  throw DeviceError(fmt::format("{}: {} is on {}; use .to(dsl::cpu())", call,
                                name_or(tensor, "the tensor"), to_string(tensor.array.device)));
}

CsrIndices csr_indices(std::string_view call, const Term& tensor, bool wide) {
  const Pattern& pattern = *tensor.array.pattern;
  if (!wide && std::max({pattern.rows(), pattern.cols(), pattern.entries()}) >
                   std::numeric_limits<std::int32_t>::max()) {
    throw IndexError(fmt::format(
        "{0}: {1} is {2} with {3} entries, too large for 32-bit indices; use "
        "{0}<std::int64_t>",
        call, name_or(tensor, "the tensor"), shape_text(tensor.type.shape), pattern.entries()));
  }
  const Pattern& indexed = pattern.with_width(wide);
  return {indexed.offsets().data(), indexed.columns().data()};
}

}  // namespace dsl::detail
