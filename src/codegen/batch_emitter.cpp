#include "codegen/batch_emitter.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/formulas.hpp"
#include "codegen/prelude_text.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {
namespace {

std::string function_for(const Factorization& factorization) {
  using enum Factorization::Routine;
  switch (factorization.routine) {
    case cholesky: return "cholesky";
    case lu: return "lu";
    case substitute: return fmt::format("substitute<{}>", factorization.transposed);
    case lu_solve: return fmt::format("lu_solve<{}>", factorization.transposed);
    case lu_inverse: return "lu_inverse";
    case lu_logdet: return "lu_logdet";
  }
  __builtin_unreachable();
}

std::string matrix_text(const StepPlan& step, const MatrixValue& value) {
  const auto operands = [&](std::string_view suffix) {
    std::vector<std::string> texts;
    for (const int id : value.operands) texts.push_back(fmt::format("m{}{}", id, suffix));
    return texts;
  };
  return match(
      value.source,
      [&](const MatrixValue::Load& load) {
        if (load.is_lu)
          return fmt::format("load_lu<{}>(args.operands[{}])", value.cols, load.operand);
        return fmt::format("{}<{}, {}>(args.operands[{}])",
                           step.operands[load.operand].on_host ? "from_host" : "load", value.rows,
                           value.cols, load.operand);
      },
      [&](const built_in::Map& map) {
        return fmt::format("map<{}, {}>([&](int n) {{ return {}; }})", value.rows, value.cols,
                           call_text(map.function, operands("[n]")));
      },
      [&](const built_in::Product&) {
        return fmt::format("product({})", fmt::join(operands(""), ", "));
      },
      [&](const Factorization& factorization) {
        return fmt::format("{}({})", function_for(factorization), fmt::join(operands(""), ", "));
      });
}

}  // namespace

KernelSource emit_batch_kernel(const Machine& machine, const BatchKernel& kernel,
                               const StepPlan& step) {
  CodeWriter out;
  write_preamble(out, step.name, kernel.dtype);
  std::set<Function> functions;
  for (const MatrixValue& value : kernel.values) {
    if (const auto* map = std::get_if<built_in::Map>(&value.source))
      functions.insert(map->function);
  }
  define_functions(out, functions);
  out.blank();
  if (machine.gpu()) {
    out.line(R"(extern "C" __global__ void __launch_bounds__(threads_per_block, 1))");
    out.open("sweep(const __grid_constant__ SweepArguments<{}> args)", step.operands.size());
    out.open("if (const Matrices<T, {}, {}> batch(args.work); batch.has_work())", kernel.group_size,
             std::ranges::max(kernel.values, {}, &MatrixValue::cols).cols);
  } else {
    out.open(R"(extern "C" void sweep(const KernelArguments& args, const Tile& tile))");
    const bool factors = std::ranges::any_of(kernel.stores, &MatrixStore::codes);
    out.open("for (Matrices<T> batch(tile, {}); batch.more(); batch.advance())", factors);
  }
  for (std::size_t id = 0; id < kernel.values.size(); ++id) {
    out.line("const auto m{} = batch.{};", id, matrix_text(step, kernel.values[id]));
  }
  for (const MatrixStore& store : kernel.stores) {
    out.line(fmt::runtime(store.codes ? "batch.store_codes(args.operands[{}], m{}.code);"
                                      : "batch.store(args.operands[{}], m{});"),
             store.operand, store.value);
  }
  out.close();
  out.close();
  if (machine.gpu()) {
    return kernel_source(
        {prelude_text::gpu_abi, prelude_text::math, prelude_text::narrow, prelude_text::activations,
         prelude_text::trigonometry, prelude_text::combiners, prelude_text::gpu_group,
         prelude_text::gpu_tile, prelude_text::gpu_small_matrices},
        out.text());
  }
  return kernel_source(
      {prelude_text::abi, prelude_text::math, prelude_text::narrow, prelude_text::activations,
       prelude_text::trigonometry, prelude_text::narrow_vectors, prelude_text::lanes,
       prelude_text::transposes, prelude_text::small_batches, prelude_text::small_matrices},
      out.text());
}

}  // namespace dsl::detail
