// Steps as self-contained CUDA C++, for NVRTC.
#pragma once

#include "codegen/code_writer.hpp"
#include "graph/patterns/pattern_table.hpp"
#include "ir/kernel_source.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// Defines `sweep`, and `finish` and `column_sums` if the sweep stores scalars or column sums.
KernelSource emit_cuda_sweep(const StepPlan& step, const PatternTable& patterns);

/// Defines `run`, and `finish` if it leaves partial results. It depends on the kernel and its
/// element type alone.
KernelSource emit_cuda_built_in(const BuiltIn& kernel, const StepPlan& step);

/// Defines `run`, `finish` for a sum, and `widen` and `adopt` for a product by cuSPARSE.
KernelSource emit_cuda_product(const SparseBySparse& kernel, const StepPlan& step,
                               const PatternTable& patterns);

/// Defines `count_light_rows`, `count_heavy_rows`, `list_light_rows` and `list_heavy_rows`, for a
/// right factor with indices of this width.
KernelSource emit_cuda_product_pattern(bool wide);

/// Defines `tiles`.
KernelSource emit_cuda_tiles(const TileKernel& kernel, const StepPlan& step);

/// Defines `add_few_runs` and `add_many_runs`, for a product that cuBLAS takes in runs of terms.
KernelSource emit_cuda_long_product(const StepPlan& step);

/// A kernel that passes its one argument, `args`, on to a building block.
void write_entry(CodeWriter& out, std::string_view name, std::string_view arguments,
                 std::string_view call);

}  // namespace dsl::detail
