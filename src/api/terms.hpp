// Making terms whose types the library has already worked out.
#pragma once

#include "dsl/detail/term.hpp"

namespace dsl::detail {

/// As `apply`, with no checks.
TermPtr make_term(const WrittenOperation& operation, const Type& type,
                  std::vector<TermPtr> operands);

}  // namespace dsl::detail
