#include "dsl/info.hpp"

#include <algorithm>

#include "runtime/plans/failure_reports.hpp"

std::vector<int> dsl::Info::codes() const {
  std::vector<int> codes(state_->count), more(state_->count);
  for (const std::shared_ptr<void>& memory : state_->codes) {
    detail::queue_for(state_->device)
        .copy_to_host(more.data(), memory.get(), detail::bytes_of_codes(state_->count));
    std::ranges::transform(codes, more, codes.begin(),
                           [](int earlier, int later) { return earlier != 0 ? earlier : later; });
  }
  return codes;
}
