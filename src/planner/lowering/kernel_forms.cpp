#include "planner/lowering/kernel_forms.hpp"

#include "dsl/errors.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

BuiltIn kernel_of_reduction(Reduction reduction) {
  if (reduction.axis == Axis::all) return built_in::Total{reduction.monoid};
  if (reduction.axis != Axis::row) return built_in::SumAcross{reduction.axis};
  RowProgram program;
  program.reduce(reduction.monoid, RowProgram::row);
  return built_in::AlongRows{program};
}

std::optional<KernelForm> kernel_for(const Operation& operation) {
  using enum Factorization::Routine;
  using enum SparseBySparse::Method;
  switch (operation.op) {
    case Op::map: return built_in::Map{operation.function};
    case Op::flatten:
    case Op::concat_cols: return built_in::Map{Function::copy};
    case Op::cast: return built_in::Convert{};
    case Op::noise: return built_in::Generate{.is_noise = true};
    case Op::band: return built_in::Generate{};
    case Op::dense: return built_in::Densify{};
    case Op::sample: return built_in::Sample{};
    case Op::realign: return built_in::Realign{};
    case Op::paste: return built_in::Paste{operation.function};
    case Op::reduce: return kernel_of_reduction(operation.get<Reduction>());
    case Op::softmax:
    case Op::log_softmax: return built_in::AlongRows{definition_of(operation.op).row_program()};
    case Op::row_top: return built_in::RowTop{};
    case Op::tiles: return TileKernel{operation.get<attr::Tiles>().computation->program};

    case Op::product:
    case Op::tall_product:
    case Op::gram:  // with its first operand read transposed
    case Op::spmm:
    case Op::sampled_spmm: return built_in::Product{};
    case Op::gather: return built_in::CopyRows{};
    case Op::scatter:
      if (operation.get<Monoid>() == Monoid::sum) return built_in::Product{};
      return built_in::SemiringProduct{{{operation.get<Monoid>()}}, false, true};
    case Op::semiring_product: return built_in::SemiringProduct{{operation.get<SemiringTerms>()}};
    case Op::chosen_product: return built_in::SemiringProduct{operation.get<Choice>(), true};
    case Op::transposed_spmm: return ScatteredProduct{operation.get<SemiringTerms>()};
    case Op::sddmm: return built_in::SampledDots{};
    case Op::product_residual:
      return built_in::Residual{operation.get<attr::Word>().index,
                                operation.get<attr::Word>().count};
    case Op::spgemm: return SparseBySparse{by_rows, operation.get<attr::AllTerms>().is_set};
    case Op::masked_spgemm: return SparseBySparse{by_dots};
    case Op::masked_spgemm_sum: return SparseBySparse{summed_dots};

    case Op::qr: return Decomposition{Decomposition::Routine::qr};
    case Op::eigh: return Decomposition{Decomposition::Routine::eigh};
    case Op::svd: return Decomposition{Decomposition::Routine::svd};
    case Op::det: return Decomposition{Decomposition::Routine::det};

    case Op::cholesky: return Factorization{cholesky};
    case Op::lu: return Factorization{lu};
    case Op::substitute: return Factorization{substitute, operation.get<attr::Transposed>().is_set};
    case Op::lu_solve: return Factorization{lu_solve, operation.get<attr::Transposed>().is_set};
    case Op::lu_inverse: return Factorization{lu_inverse};
    case Op::lu_logdet: return Factorization{lu_logdet};

    case Op::sparse_cholesky: return SolverCall{SolverCall::Routine::cholesky};
    case Op::sparse_lu: return SolverCall{SolverCall::Routine::lu};
    case Op::sparse_solve:
      return SolverCall{SolverCall::Routine::solve, operation.get<attr::Transposed>().is_set};
    case Op::sparse_logdet: return SolverCall{SolverCall::Routine::logdet};
    case Op::sparse_substitute: return operation.get<SparseSubstitution>();
    case Op::precondition: return SolverCall{SolverCall::Routine::precondition};
    case Op::iterate:
      return SolverCall{SolverCall::Routine::iterate, operation.get<attr::Iteration>().transposed};

    // Leaves, views, arrangements, and what rules have replaced by now.
    case Op::input:
    case Op::number:
    case Op::random_key:
    case Op::info:
    case Op::solver:
    case Op::constant:
    case Op::count:
    case Op::block:
    case Op::slice:
    case Op::transpose:
    case Op::diagonal:
    case Op::values:
    case Op::with_values:
    case Op::unflatten:
    case Op::split_cols:
    case Op::result:
    case Op::reshape:
    case Op::stack:
    case Op::segment_softmax:
    case Op::decomposed:
    case Op::least_squares:
    case Op::cofactors:
    case Op::norm:
    case Op::checked:
    case Op::solution:
    case Op::detach:
    case Op::as_written: break;
  }
  return {};
}

}  // namespace

KernelForm kernel_form_of(const Node& node) {
  std::optional<KernelForm> kernel = kernel_for(node.operation);
  if (!kernel) throw Error("internal error: no kernel computes " + name_of(node.operation));
  return std::move(*kernel);
}

std::optional<Factorization> factorization_for(const Operation& operation) {
  const std::optional<KernelForm> kernel = kernel_for(operation);
  if (!kernel || !std::holds_alternative<Factorization>(*kernel)) return {};
  return std::get<Factorization>(*kernel);
}

}  // namespace dsl::detail
