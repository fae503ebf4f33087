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
#include "runtime/steering.hpp"
#include "support/log.hpp"

namespace dsl::detail {
namespace {

/// Memory that two libraries share until this dies. Neither may use it again while the other's work
/// on it is pending.
class Loan {
 public:
  /// A borrower of ours may have work pending on any stream, and we only in our own sequence.
  enum class Lender : bool { another_library, this_library };

  Loan(Device device, Lender lender)
      : backend_(backend_for(device)), stream_(backend_.callers_stream()), lender_(lender) {}
  Loan(Loan&& other) noexcept
      : give_back(std::exchange(other.give_back, {})),
        backend_(other.backend_),
        stream_(other.stream_),
        lender_(other.lender_) {}
  Loan& operator=(Loan&&) = delete;

  /// A GPU that has failed touches no more memory, so a loan can end all the same.
  ~Loan() {
    try {
      if (give_back) end_pending_work();
    } catch (const std::exception& error) {
      log_line(error.what());
    }
    if (give_back) give_back();
  }

  std::function<void()> give_back;

 private:
  void end_pending_work() {
    const Queue& queue = backend_.default_queue();
    if (stream_ && stream_ == backend_.callers_stream()) {
      backend_.order_with_other_libraries();
    } else if (queue.steering() != nullptr && queue.steering()->caller_captures()) {
      queue.steering()->keep_past_capture(std::make_shared<Loan>(std::move(*this)));
    } else {
      lender_ == Lender::this_library ? backend_.wait_for_all_streams() : queue.wait();
    }
  }

  const Backend& backend_;
  std::optional<const void*> stream_;  ///< the caller's, on which it began
  Lender lender_;
};

}  // namespace

TermPtr borrow(const Term& view, UsedBy used_by, std::function<void()> release) {
  const auto loan = std::make_shared<Loan>(view.array.device, Loan::Lender::another_library);
  used_by == UsedBy::every_gpu ? wait_for_gpus_in_use()
                               : backend_for(view.array.device).order_with_other_libraries();
  Array array = view.array;
  array.owner = loan;
  TermPtr tensor = make_tensor(view.type, std::move(array));
  loan->give_back = std::move(release);  // last, when nothing can fail
  return tensor;
}

Array lend(const Term& tensor) {
  check_in_memory("exporting", tensor);
  Array array = tensor.array;
  backend_for(array.device).order_with_other_libraries();
  const auto loan = std::make_shared<Loan>(array.device, Loan::Lender::this_library);
  loan->give_back = [kept = std::exchange(array.owner, loan)] {};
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
  check_not_distributed(call, tensor);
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
