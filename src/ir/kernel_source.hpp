// What an emitter returns.
#pragma once

#include <cstddef>
#include <string>

namespace dsl::detail {

struct KernelSource {
  std::string text;           ///< the whole translation unit
  std::size_t kernel_at = 0;  ///< where the building blocks end
};

}  // namespace dsl::detail
