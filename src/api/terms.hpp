// Making terms whose types the library has already worked out.
#pragma once

#include "dsl/detail/term.hpp"

namespace dsl::detail {

/// As `apply`, with no checks.
TermPtr make_term(const WrittenOperation& operation, const Type& type,
                  std::vector<TermPtr> operands);

inline Signature signature_of(const Term& term) {
  return {term.type.kind, term.type.shape, term.name, term.distribution};
}

}  // namespace dsl::detail
