// The code for one row of a sweep on a CPU, or for a few rows in step.
#pragma once

#include "codegen/cpu/cpu_access.hpp"
#include "codegen/cpu/row_loops.hpp"

namespace dsl::detail {

/// The body of a loop over `i`, or over `top` if the plan takes rows in step.
void emit_row(CodeWriter& out, const Sweep& sweep, const RowLoops& plan, const CpuAccess& access);

/// The same for a row `i` with no entries. It reads only what such a row's results need.
void emit_empty_row(CodeWriter& out, const Sweep& sweep, RowLoops plan, const CpuAccess& access);

/// Dense products compute on the padding of their rows too, so those are cleared once, before the
/// loop.
void declare_rows_of_products(CodeWriter& out, const Sweep& sweep, const RowLoops& plan,
                              const CpuAccess& access);

}  // namespace dsl::detail
