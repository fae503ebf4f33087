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

std::string_view function_for(Decomposition::Routine routine) {
  using enum Decomposition::Routine;
  switch (routine) {
    case qr: return "qr";
    case eigh: return "eigh";
    case svd: return "svd";
    case det: return "det";
  }
  __builtin_unreachable();
}

std::string store_text(const MatrixStore& store) {
  const auto call = [&](std::string_view function, std::string_view member) {
    return fmt::format("{}(args.operands[{}], m{}{})", function, store.operand, store.value,
                       member);
  };
  using enum MatrixStore::Part;
  switch (store.part) {
    case elements: return call("store", "");
    case codes: return call("store_codes", ".code");
    case vectors: return call("store", ".vectors");
    case right_vectors: return call("store", ".right_vectors");
  }
  __builtin_unreachable();
}

std::string batch_prelude(bool gpu, bool decomposes) {
  namespace text = prelude_text;
  std::string all;
  const auto add = [&](auto... files) { (all.append(files), ...); };
  add(gpu ? text::gpu_abi : text::abi, text::math, text::narrow, text::activations,
      text::trigonometry);
  if (gpu) {
    add(text::combiners, text::gpu_group, text::gpu_tile, text::gpu_small_matrices);
  } else {
    add(text::narrow_vectors, text::lanes, text::transposes, text::small_batches,
        text::small_matrices);
  }
  if (decomposes) {
    add(text::decomposition_codes, text::wide_product, text::rotations,
        gpu ? text::gpu_small_decompositions : text::small_decompositions);
  }
  return all;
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
      },
      [&](Decomposition decomposition) {
        return fmt::format("{}<{}>({})", function_for(decomposition.routine), decomposition.vectors,
                           operands("").front());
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
  const bool decomposes = std::ranges::any_of(kernel.values, [](const MatrixValue& value) {
    return std::holds_alternative<Decomposition>(value.source);
  });
  const std::string_view batch = decomposes ? "Decompositions" : "Matrices";
  if (machine.gpu()) {
    out.line(R"(extern "C" __global__ void __launch_bounds__(threads_per_block, 1))");
    out.open("sweep(const __grid_constant__ SweepArguments<{}> args)", step.operands.size());
    out.open("if (const {}<T, {}, {}> batch(args.work); batch.has_work())", batch,
             kernel.group_size, std::ranges::max(kernel.values, {}, &MatrixValue::cols).cols);
  } else {
    out.open(R"(extern "C" void sweep(const KernelArguments& args, const Tile& tile))");
    const bool factors = std::ranges::any_of(kernel.stores, &MatrixStore::has_codes);
    out.open("for ({}<T> batch(tile, {}); batch.more(); batch.advance())", batch, factors);
  }
  for (std::size_t id = 0; id < kernel.values.size(); ++id) {
    out.line("const auto m{} = batch.{};", id, matrix_text(step, kernel.values[id]));
  }
  for (const MatrixStore& store : kernel.stores) out.line("batch.{};", store_text(store));
  out.close();
  out.close();
  return kernel_source({batch_prelude(machine.gpu(), decomposes)}, out.text());
}

}  // namespace dsl::detail
