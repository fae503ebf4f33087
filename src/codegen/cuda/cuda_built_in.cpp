// The entry point around one of the kernels in prelude/gpu_built_in.cuh.
#include "codegen/code_writer.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/formulas.hpp"
#include "codegen/prelude_text.hpp"
#include "graph/op_table.hpp"

namespace dsl::detail {
namespace {

std::string_view combiner_for(Op op) {
  if (op == Op::max || op == Op::row_max) return "Max";
  return op == Op::min ? "Min" : "Sum";
}

std::string call_for(const StepPlan& step) {
  const Op op = step.operation.op;
  switch (op) {
    case Op::cast:
      return fmt::format("convert_elements<T, {}>(args)", type_text(step.operands.front().dtype));
    case Op::map:
      return fmt::format("map_elements<T>(args, [](V a, V b, V c) -> V {{ return {}; }})",
                         info_of(step.operation.function).formula);
    case Op::sample: return "sample_elements<T>(args)";
    case Op::realign: return "realign_elements<T>(args)";
    case Op::paste:
      return fmt::format("paste_entries<T>(args, [](V a, V b) -> V {{ return {}; }})",
                         info_of(step.operation.function).formula);
    case Op::noise:
    case Op::band: return fmt::format("generate_elements<T, {}>(args)", op == Op::noise);
    case Op::dense: return "densify_elements<T>(args)";
    case Op::sum:
    case Op::max:
    case Op::min: return fmt::format("start_total<T, {}>(args)", combiner_for(op));
    case Op::row_sum:
    case Op::row_max: return fmt::format("reduce_rows<T, {}>(args)", combiner_for(op));
    case Op::col_sum:
    case Op::batch_sum: return fmt::format("start_sums<T, {}>(args)", op == Op::col_sum);
    case Op::softmax:
    case Op::log_softmax: return fmt::format("softmax_rows<T, {}>(args)", op == Op::log_softmax);
    case Op::sddmm: return "sample_dots<T>(args)";
    case Op::product_residual:
      return fmt::format("product_residuals<{}>(args)", step.operation.arguments[0]);
    default: return "multiply_rows<T>(args)";
  }
}

}  // namespace

void write_entry(CodeWriter& out, std::string_view name, std::string_view arguments,
                 std::string_view call) {
  out.blank();
  out.line(R"(extern "C" __global__ void __launch_bounds__(threads_per_block))");
  out.open("{}(const __grid_constant__ {} args)", name, arguments);
  out.line("{};", call);
  out.close();
}

KernelSource emit_cuda_built_in(const StepPlan& step) {
  CodeWriter out;
  write_preamble(out, "", step.operands.back().dtype);
  out.line("using V = T;");
  const auto entry = [&](std::string_view name, const std::string& call) {
    write_entry(out, name, "BuiltInArguments", call);
  };
  entry("run", call_for(step));
  if (is_total(step.operation.op)) {
    entry("finish", fmt::format("finish_total<T, {}>(args)", combiner_for(step.operation.op)));
  } else if (is_sum_across(step.operation.op)) {
    entry("finish", "finish_sums<T>(args)");
  }
  return kernel_source(
      {prelude_text::gpu_abi, prelude_text::math, prelude_text::narrow, prelude_text::activations,
       prelude_text::trigonometry, prelude_text::combiners, prelude_text::gpu_group,
       prelude_text::gpu_built_in, prelude_text::compensated, prelude_text::gpu_residual},
      out.text());
}

KernelSource emit_cuda_long_product(const StepPlan& step) {
  CodeWriter out;
  write_preamble(out, "", step.operands.back().dtype);
  write_entry(out, "add_few_runs", "BuiltInArguments", "add_runs<T, Group<1>>(args)");
  write_entry(out, "add_many_runs", "BuiltInArguments", "add_runs<T, Warp>(args)");
  return kernel_source(
      {prelude_text::gpu_abi, prelude_text::math, prelude_text::combiners, prelude_text::gpu_group,
       prelude_text::gpu_built_in, prelude_text::gpu_long_product},
      out.text());
}

}  // namespace dsl::detail
