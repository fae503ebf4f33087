// Sweeps read and write 16-bit elements as they are. Any other step works on `float` copies.
#pragma once

#include <vector>

#include "ir/step.hpp"
#include "planner/memory/buffer_assignment.hpp"

namespace dsl::detail {

bool has_narrow_operand(const StepPlan& step);

/// The steps that make and store the copies.
struct Conversions {
  std::vector<StepPlan> before, after;
};

/// Gives a step that is no sweep temporaries in place of its 16-bit operands. A copy needs none,
/// and becomes a conversion itself.
Conversions widen_operands(StepPlan& step, BufferAssignment& assignment);

/// The same for the factors that each strip of a CPU tile kernel would otherwise copy for itself.
Conversions pack_tile_factors(StepPlan& step, BufferAssignment& assignment);

/// Has a solver's step read copies of sparse operands whose values do not follow each other, and on
/// a GPU, of the host's numbers.
Conversions pack_solver_operands(StepPlan& step, BufferAssignment& assignment);

}  // namespace dsl::detail
