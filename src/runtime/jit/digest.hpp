// The names of kernels, and the seals of cached ones.
#pragma once

#include <string>
#include <string_view>

namespace dsl::detail {

/// 32 hexadecimal digits that stand for `bytes`.
std::string digest_of(std::string_view bytes);

}  // namespace dsl::detail
