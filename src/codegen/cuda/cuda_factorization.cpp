#include "codegen/cuda/cuda_factorization.hpp"

#include "codegen/code_writer.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/prelude_text.hpp"
#include "graph/function_table.hpp"

namespace dsl::detail {
namespace {

CodeWriter writer_for_entries(const StepPlan& step) {
  CodeWriter out;
  out.line("using T = {};", name_of(step.operands.front().dtype));
  out.line("namespace prelude = dsl::detail::prelude;");
  out.line("using prelude::threads_per_block;");
  return out;
}

}  // namespace

KernelSource emit_cuda_factorization(const StepPlan& step) {
  CodeWriter out = writer_for_entries(step);
  const auto entry = [&](std::string_view name, std::string_view function) {
    write_entry(out, name, "prelude::FactorizationArguments",
                fmt::format("prelude::{}(args)", function));
  };
  for (const std::string_view name :
       {"copy_matrices", "load_cholesky", "judge_cholesky", "store_cholesky", "load_lu", "judge_lu",
        "load_permuted", "load_permutation", "sum_log_pivots", "redo_lu"}) {
    entry(name, fmt::format("{}<T>", name));
  }
  for (const std::string_view kind :
       {"triangle", "transposed_triangle", "lu", "transposed_lu", "inverse"}) {
    entry(fmt::format("redo_solve_{}", kind),
          fmt::format("redo_solve<T, prelude::Solve::{}>", kind));
  }
  entry("store_solution", "store_solution<T, false>");
  entry("store_unpermuted", "store_solution<T, true>");
  return kernel_source({prelude_text::gpu_abi, prelude_text::math, prelude_text::combiners,
                        prelude_text::gpu_group, prelude_text::gpu_built_in,
                        prelude_text::gpu_factorization, prelude_text::gpu_subnormal_pivots},
                       out.text());
}

KernelSource emit_cuda_decomposition(const StepPlan& step) {
  CodeWriter out = writer_for_entries(step);
  for (const std::string_view name :
       {"measure_rows", "measure_matrices", "measure_columns", "load_scaled", "load_equilibrated",
        "judge_convergence", "store_values", "store_vectors", "store_r", "store_q",
        "store_determinant"}) {
    write_entry(out, name, "prelude::DecompositionArguments",
                fmt::format("prelude::{}<T>(args)", name));
  }
  return kernel_source({prelude_text::gpu_abi, prelude_text::math, prelude_text::combiners,
                        prelude_text::gpu_group, prelude_text::gpu_built_in,
                        prelude_text::gpu_factorization, prelude_text::decomposition_codes,
                        prelude_text::wide_product, prelude_text::gpu_decomposition},
                       out.text());
}

}  // namespace dsl::detail
