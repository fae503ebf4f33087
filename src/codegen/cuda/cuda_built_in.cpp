// The entry point around one of the kernels in prelude/gpu_built_in.cuh.
#include "codegen/code_writer.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/formulas.hpp"
#include "codegen/prelude_text.hpp"
#include "graph/function_table.hpp"
#include "ir/monoids.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {
namespace {

/// A warp takes each row. A value for each element is a function of its place in the row, which
/// every use calls again, so nothing is stored.
std::string row_kernel(const RowProgram& program) {
  std::string text =
      "for_rows(args.out, [&](long k, long i) {\n    const StoredRow<T> row(args.in[0], k, i);\n";
  const auto use = [&](int id) {
    return fmt::format("v{}{}", id, program.values[id].per_row ? "" : "(at)");
  };
  for (int id = 0; id <= program.result(); ++id) {
    const RowValue& value = program.values[id];
    std::vector<std::string> operands;
    for (const int operand : value.operands) operands.push_back(use(operand));
    std::string formula = "row[at]";
    if (value.code == RowValue::Code::map) formula = call_text(value.function, operands);
    if (value.code == RowValue::Code::reduce) {
      formula = fmt::format("T(reduce_terms<{}, Warp>(row.count, v{}))", combiner_of(value.monoid),
                            value.operands[0]);
    }
    text += value.per_row
                ? fmt::format("    const T v{} = {};\n", id, formula)
                : fmt::format("    const auto v{} = [&](long at) -> T {{ return {}; }};\n", id,
                              formula);
  }
  text +=
      program.values.back().per_row
          ? fmt::format("    if (Warp::leads()) write(args.out, k, i, 0, v{});\n", program.result())
          : fmt::format("    StoredRow<T>(args.out, k, i).fill(v{});\n", program.result());
  return text + "  })";
}

std::string semiring_call(const built_in::SemiringProduct& product) {
  const Choice& choice = product.choice;
  const auto [monoid, combine] = choice.terms;
  if (!product.chooses) {
    return fmt::format("multiply_over_semiring<T, {}, {}, {}>(args)", combiner_of(monoid),
                       combiner_of(combine), product.empty_is_zero);
  }
  return fmt::format("multiply_chosen<T, {}, {}, {}, {}, {}>(args)", combiner_of(combine),
                     choice.place_of(Choice::Key::own_factor),
                     choice.place_of(Choice::Key::other_factor), monoid != Monoid::sum,
                     choice.picks);
}

/// The bodies of a kernel's entry points.
struct BuiltInCalls {
  std::string run;
  std::string finish = {};  ///< if the first leaves partial results
};

BuiltInCalls calls_for(const BuiltIn& kernel, const StepPlan& step) {
  using namespace built_in;
  using Calls = BuiltInCalls;
  return match(
      kernel,
      [](const Map& map) -> Calls {
        return {fmt::format("map_elements<T>(args, [](V a, V b, V c) -> V {{ return {}; }})",
                            info_of(map.function).formula)};
      },
      [&](const Convert&) -> Calls {
        return {
            fmt::format("convert_elements<T, {}>(args)", type_text(step.operands.front().dtype))};
      },
      [](const Sample&) -> Calls { return {"sample_elements<T>(args)"}; },
      [](const Realign&) -> Calls { return {"realign_elements<T>(args)"}; },
      [](const Densify&) -> Calls { return {"densify_elements<T>(args)"}; },
      [](const Paste& paste) -> Calls {
        return {fmt::format("paste_entries<T>(args, [](V a, V b) -> V {{ return {}; }})",
                            info_of(paste.function).formula)};
      },
      [](const PlaceEntries&) -> Calls { return {"place_entries<T>(args)"}; },
      [&](const CopyRows& copy) -> Calls {
        return {fmt::format("copy_listed_rows<{}, T, {}, {}>(args)",
                            type_text(step.operands[1].dtype), copy.puts, copy.adds)};
      },
      [](const SemiringProduct& product) -> Calls { return {semiring_call(product)}; },
      [](const Generate& generate) -> Calls {
        return {fmt::format("generate_elements<T, {}>(args)", generate.is_noise)};
      },
      [](const Total& total) -> Calls {
        return {fmt::format("start_total<T, {}>(args)", combiner_of(total.monoid)),
                fmt::format("finish_total<T, {}>(args)", combiner_of(total.monoid))};
      },
      [](const AlongRows& rows) -> Calls { return {row_kernel(rows.program)}; },
      [&](const RowTop&) -> Calls {
        return {fmt::format("keep_largest<{}>(args)", type_text(step.operands.front().dtype))};
      },
      [](const SumAcross& sum) -> Calls {
        return {fmt::format("start_sums<T, {}>(args)", sum.axis == Axis::column),
                "finish_sums<T>(args)"};
      },
      [](const built_in::Product&) -> Calls { return {"multiply_rows<T>(args)"}; },
      [](const SampledDots&) -> Calls { return {"sample_dots<T>(args)"}; },
      [](const Residual& residual) -> Calls {
        return {fmt::format("product_residuals<{}>(args)", residual.word)};
      });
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

KernelSource emit_cuda_built_in(const BuiltIn& kernel, const StepPlan& step) {
  CodeWriter out;
  write_preamble(out, "", step.operands.back().dtype);
  out.line("using V = T;");
  if (const auto* rows = std::get_if<built_in::AlongRows>(&kernel)) {
    std::set<Function> functions;
    for (const RowValue& value : rows->program.values) functions.insert(value.function);
    define_functions(out, functions);
  }
  const BuiltInCalls calls = calls_for(kernel, step);
  write_entry(out, "run", "BuiltInArguments", calls.run);
  if (!calls.finish.empty()) write_entry(out, "finish", "BuiltInArguments", calls.finish);
  return kernel_source(
      {prelude_text::gpu_abi, prelude_text::math, prelude_text::narrow, prelude_text::activations,
       prelude_text::trigonometry, prelude_text::combiners, prelude_text::gpu_group,
       prelude_text::gpu_built_in, prelude_text::top_list, prelude_text::gpu_rows,
       prelude_text::compensated, prelude_text::gpu_residual},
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
