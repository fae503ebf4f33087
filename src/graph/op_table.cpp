#include "graph/op_table.hpp"

#include <array>

namespace dsl::detail {

const FunctionInfo& info_of(Function function) {
  static constexpr std::array table = {
#define DSL_FUNCTION(name, operands, sparsity, cost, gradients, ...) \
  FunctionInfo{#name, operands, cost, #__VA_ARGS__},
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
  };
  return table[static_cast<std::size_t>(function)];
}

std::string_view name_of(Op op) {
  switch (op) {
    case Op::input: return "input";
    case Op::number: return "number";
    case Op::random_key: return "random_key";
    case Op::info: return "info";
    case Op::map: return "map";
    case Op::dropout: return "dropout";
    case Op::cast: return "cast";
    case Op::relabel: return "relabel";
    case Op::product: return "product";
    case Op::transpose: return "transpose";
    case Op::tril: return "tril";
    case Op::triu: return "triu";
    case Op::mask: return "mask";
    case Op::mask_out: return "mask_out";
    case Op::dense: return "dense";
    case Op::diag: return "diag";
    case Op::diagonal: return "diagonal";
    case Op::ones_like: return "ones_like";
    case Op::values: return "values";
    case Op::with_values: return "with_values";
    case Op::block: return "block";
    case Op::slice: return "slice";
    case Op::flatten: return "flatten";
    case Op::unflatten: return "unflatten";
    case Op::split_cols: return "split_cols";
    case Op::concat_cols: return "concat_cols";
    case Op::sum: return "sum";
    case Op::mean: return "mean";
    case Op::max: return "max";
    case Op::min: return "min";
    case Op::dot: return "dot";
    case Op::norm: return "norm";
    case Op::row_sum: return "row_sum";
    case Op::row_max: return "row_max";
    case Op::row_norm: return "row_norm";
    case Op::col_sum: return "col_sum";
    case Op::batch_sum: return "batch_sum";
    case Op::softmax: return "softmax";
    case Op::log_softmax: return "log_softmax";
    case Op::cholesky: return "cholesky";
    case Op::cholesky_solve: return "cholesky_solve";
    case Op::solve_triangular: return "solve_triangular";
    case Op::solve: return "solve";
    case Op::inverse: return "inverse";
    case Op::logdet: return "logdet";
    case Op::detach: return "detach";
    case Op::as_written: return "as_written";
    case Op::gradient: return "grad";
    case Op::constant: return "constant";
    case Op::noise: return "noise";
    case Op::band: return "band";
    case Op::sample: return "sample";
    case Op::realign: return "realign";
    case Op::paste: return "paste";
    case Op::sddmm: return "sddmm";
    case Op::spmm: return "spmm";
    case Op::sampled_spmm: return "sampled_spmm";
    case Op::spgemm: return "spgemm";
    case Op::masked_spgemm: return "masked_spgemm";
    case Op::masked_spgemm_sum: return "masked_spgemm_sum";
    case Op::product_residual: return "product_residual";
    case Op::cholesky_factor: return "cholesky";
    case Op::lu_factor: return "lu";
    case Op::checked: return "checked";
    case Op::substitute: return "substitute";
    case Op::lu_solve: return "lu_solve";
    case Op::lu_inverse: return "lu_inverse";
    case Op::lu_logdet: return "lu_logdet";
  }
  return {};
}

std::string_view name_of(const Operation& operation) {
  return operation.op == Op::map ? info_of(operation.function).name : name_of(operation.op);
}

std::string_view name_of(DType dtype) { return info_of(dtype).name; }

}  // namespace dsl::detail
