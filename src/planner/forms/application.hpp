// Multiplying by a form, one term and one factor at a time.
#pragma once

#include <optional>

#include "planner/forms/forms.hpp"
#include "planner/forms/wide_arithmetic.hpp"
#include "planner/rules/support.hpp"

namespace dsl::detail {

/// The node `matrix`, or its transpose, times `x`, as a dense matrix. It is opened even if it is
/// not implicit. If it has a pairwise product, `x` must be dense. Gives nothing if that takes more
/// than `most_nodes`, as repeated squaring would.
std::optional<Wide> form_times(Forms& forms, const WideArithmetic& wide, NodeId matrix, bool flips,
                               const Wide& x, const Support& support, NodeId most_nodes);

}  // namespace dsl::detail
