// Why a matrix was not decomposed.
#pragma once

namespace dsl::detail::prelude {

enum DecompositionFailure : unsigned char { not_finite = 1, not_converged = 2 };

}  // namespace dsl::detail::prelude
