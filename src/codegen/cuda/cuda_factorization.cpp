#include "codegen/cuda/cuda_factorization.hpp"

#include "codegen/code_writer.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/prelude_text.hpp"
#include "graph/function_table.hpp"

namespace dsl::detail {

KernelSource emit_cuda_factorization(const StepPlan& step) {
  CodeWriter out;
  out.line("using T = {};", name_of(step.operands.front().dtype));
  out.line("namespace prelude = dsl::detail::prelude;");
  out.line("using prelude::threads_per_block;");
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

}  // namespace dsl::detail
