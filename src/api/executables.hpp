// From a capture to a schedule and its kernels, through a bounded cache.
#pragma once

#include "api/capture.hpp"

namespace dsl::detail {

std::shared_ptr<const Executable> executable_for(const Capture& capture, const Options& options);

/// The schedule that `executable_for` would give, without compiling anything.
Schedule schedule_for(const Capture& capture, const Options& options);

}  // namespace dsl::detail
