// Memory that is shared with other libraries.
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "api/tensors/tensors.hpp"
#include "dsl/detail/interop_calls.hpp"
#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "support/log.hpp"

namespace dsl::detail {
namespace {

/// A GPU that has failed touches no more memory, so a loan can end all the same.
template <class Wait>
void wait_in_destructor(const Wait& wait) noexcept {
  try {
    wait();
  } catch (const std::exception& error) {
    log_line(error.what());
  }
}

/// Another library's memory, which goes back when this dies.
struct BorrowedMemory {
  explicit BorrowedMemory(Device device) : queue(queue_for(device)) {}
  BorrowedMemory(const BorrowedMemory&) = delete;
  BorrowedMemory& operator=(const BorrowedMemory&) = delete;

  /// The lender does not know of our stream, and may reuse the memory at once.
  ~BorrowedMemory() {
    if (!release) return;
    wait_in_destructor([&] { queue.wait(); });
    release();
  }

  const Queue& queue;
  std::function<void()> release;
};

/// Our memory, which another library holds until this dies.
struct LentMemory {
  explicit LentMemory(const Array& array)
      : backend(backend_for(array.device)), owner(array.owner) {}
  LentMemory(const LentMemory&) = delete;
  LentMemory& operator=(const LentMemory&) = delete;

  /// The borrower may let go with work pending on its stream, and we may reuse the memory at once.
  ~LentMemory() {
    wait_in_destructor([&] { backend.wait_for_all_streams(); });
  }

  const Backend& backend;
  std::shared_ptr<void> owner;
};

}  // namespace

TermPtr borrow(const Term& view, UsedBy used_by, std::function<void()> release) {
  const auto loan = std::make_shared<BorrowedMemory>(view.array.device);
  used_by == UsedBy::every_gpu ? wait_for_gpus_in_use()
                               : backend_for(view.array.device).wait_for_all_streams();
  Array array = view.array;
  array.owner = loan;
  TermPtr tensor = make_tensor(view.type, std::move(array));
  loan->release = std::move(release);  // last, when nothing can fail
  return tensor;
}

Array lend(const Term& tensor) {
  check_in_memory("exporting", tensor);
  Array array = tensor.array;
  backend_for(array.device).wait_for_all_streams();
  array.owner = std::make_shared<LentMemory>(tensor.array);
  return array;
}

void check_receiver_may_write(std::string_view call, const Term& tensor) {
  if (!tensor.array.read_only) return;
  throw Error(
      fmt::format("{}: {} is a read-only view, which its receiver could write to; use .clone()",
                  call, name_or(tensor, "the tensor")));
}

TermPtr as_read_only(const Term& tensor) {
  Array array = tensor.array;
  array.read_only = true;
  return make_tensor(tensor.type, std::move(array));
}

void check_on_host(std::string_view call, const Term& tensor) {
  check_in_memory(call, tensor);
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
