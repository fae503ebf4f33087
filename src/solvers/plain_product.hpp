// Multiplying by a formula as one would by hand.
#pragma once

#include "api/untyped.hpp"

namespace dsl::detail {

/// `matrix * x`, a term and a factor at a time: `K * x + U * (U.t() * x)`. The planner does the
/// same in wider arithmetic, in case the terms cancel, at up to ten times the cost. So iterations
/// use this, and what judges their result uses that.
Untyped plain_product(const Untyped& matrix, const Untyped& x);

}  // namespace dsl::detail
