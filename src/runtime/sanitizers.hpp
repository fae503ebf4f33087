// Whether this build of the library is sanitized.
#pragma once

#include <string_view>

namespace dsl::detail {

/// What follows -fsanitize=, or nothing. Generated kernels are compiled with the same.
inline constexpr std::string_view sanitizers = SPARSEFUSE_SANITIZERS;

/// A sanitizer sees an overrun only at the edge of an allocation, so nothing is pooled or shared.
inline constexpr bool allocations_are_exact = !sanitizers.empty();

}  // namespace dsl::detail
