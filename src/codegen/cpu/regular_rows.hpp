// A second body for sweeps that have no features, such as `S * x`. In a run of rows that each
// repeat the one above, a column further on, it puts a row in each SIMD lane. Gathers then become
// loads, reductions need no shuffle, and only the first row's indices are read.
#pragma once

#include "codegen/cpu/cpu_access.hpp"
#include "codegen/cpu/row_loops.hpp"

namespace dsl::detail {

/// Writes the statement with which the loop over rows skips to the end of a run, having done it.
void emit_regular_rows(CodeWriter& out, const Sweep& sweep, const RowLoops& loops,
                       const CpuAccess& access);

}  // namespace dsl::detail
