// The source of kernels that call a structure once for each item. See
// prelude/patterns/index_abi.hpp.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace dsl::detail {

/// `text` defines the `bodies`, and each gets a kernel of its own name.
std::string emit_cuda_item_kernels(std::string_view text,
                                   std::initializer_list<std::string_view> bodies);

}  // namespace dsl::detail
