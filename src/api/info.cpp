#include "dsl/info.hpp"

#include <algorithm>

#include "runtime/backend.hpp"

std::vector<int> dsl::Info::codes() const {
  std::vector<int> codes(state_->count), more(state_->count);
  for (const std::shared_ptr<void>& memory : state_->codes) {
    detail::backend_for(state_->device)
        .copy_to_host(more.data(), memory.get(), state_->count * Index{sizeof(int)});
    std::ranges::transform(codes, more, codes.begin(),
                           [](int earlier, int later) { return earlier != 0 ? earlier : later; });
  }
  return codes;
}
