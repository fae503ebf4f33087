#include "planner/lowering/routines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "graph/factorizations.hpp"
#include "graph/op_table.hpp"
#include "graph/shapes.hpp"
#include "graph/views.hpp"
#include "planner/lowering/gpu_factorizations.hpp"

namespace dsl::detail {
namespace {

/// Below this many multiply-adds, calling BLAS costs more than it saves.
constexpr Index blas_pays_from_terms = 2048;

/// Past this width cusparseSpMM overflows its grid and silently gives zeros.
constexpr Index widest_cusparse_operand = 1'048'560;

/// With 32-bit indices, cuSPARSE fails when the entries come near 2^31.
constexpr double most_narrow_cusparse_entries = 0x1p30;

constexpr Index largest_int = std::numeric_limits<int>::max();

struct Choice {
  Routine routine = Routine::built_in;
  std::string_view why;
};

bool fits_blas(const Operand& operand) {
  const Index largest =
      std::max({operand.shape.rows, operand.shape.cols, operand.layout.row, operand.layout.col});
  return !operand.on_host && suits_blas(operand.shape, operand.layout) && largest <= largest_int;
}

bool has_far_strides(const Operand& operand) {
  return std::max(operand.layout.row, operand.layout.col) >
         widest_vendor_stride_bytes / size_of(operand.dtype);
}

Choice for_dense_product(const Machine& machine, const std::vector<Operand>& operands) {
  const Shape &a = operands[0].shape, &result = operands[2].shape;
  if (element_count({a.cols, result.rows, result.cols}) < blas_pays_from_terms) {
    return {.why = "the matrices are too small to repay a library call"};
  }
  if (!std::ranges::all_of(operands, fits_blas))
    return {.why = "BLAS cannot take these strides or sizes"};
  constexpr std::string_view why = "dense products go to the vendor's library";
  if (machine.gpu()) {
    // cuBLAS wants batch strides that go forwards, and results that lie one after another.
    const Layout& to = operands[2].layout;
    const Index span = to.at(0, result.rows - 1, result.cols - 1) - to.offset + 1;
    if (std::ranges::any_of(operands, has_far_strides))
      return {.why = "cuBLAS fails on strides this long"};
    const bool batches = operands[0].layout.batch >= 0 && operands[1].layout.batch >= 0 &&
                         (result.batch == 1 || to.batch >= span);
    return batches ? Choice{Routine::cublas_gemm, why}
                   : Choice{.why = "cuBLAS cannot take these batch strides"};
  }
  if (result.rows == 1 && result.cols == 1)
    return {.why = "BLAS would sum this dot product in one long run"};
  const bool thin = result.rows == 1 || result.cols == 1;
  return {thin ? Routine::gemv : Routine::gemm, why};
}

/// What keeps cuSPARSE from taking the operand, if anything.
std::string_view cusparse_obstacle(const PatternTable& patterns, const Operand& operand) {
  if (operand.shape.batch != 1) return "cuSPARSE cannot share one pattern across a batch";
  if (!operand.aligned || operand.first_plane != 0 ||
      operand.layout.offset * size_of(operand.dtype) % vendor_alignment != 0) {
    return "cuSPARSE needs operands that are stored, and aligned to 16 bytes";
  }
  if (operand.pattern == no_pattern) {
    const bool contiguous =
        operand.shape.cols != 1 || operand.shape.rows == 1 || operand.layout.row == 1;
    if (!fits_blas(operand) || has_far_strides(operand) || !contiguous)
      return "cuSPARSE cannot take these strides";
    return operand.shape.cols > widest_cusparse_operand ? "cuSPARSE fails on operands this wide"
                                                        : "";
  }
  if (operand.layout.row != 1) return "cuSPARSE needs contiguous values";
  // The library's own patterns switch to 64 bits in good time, but a user's view may not have.
  const PatternStats& stats = patterns.stats(operand.pattern);
  const bool is_input = patterns[operand.pattern].op == PatternOp::input;
  const bool too_large = (is_input && stats.most_entries >= most_narrow_cusparse_entries) ||
                         std::max(operand.shape.rows, operand.shape.cols) > largest_int;
  return !stats.wide && too_large ? "cuSPARSE fails near the limit of 32-bit indices" : "";
}

Choice for_two_sparse_operands(const Machine& machine, const Operation& operation) {
  const bool whole = operation.op == Op::spgemm && operation.arguments[0] != 0;
  if (!machine.gpu())
    return {.why = "the pattern is found once, and each run computes only the values"};
  return {Routine::gpu_product,
          whole ? "cusparseSpGEMM finds the pattern once, and each run computes only the values"
                : "cuSPARSE has no masked product"};
}

Choice for_sparse_product(const Schedule& schedule, const StepPlan& step) {
  if (schedule.asked == Lowering::automatic && schedule.lowering == Lowering::library) {
    return {.why = "the work is too small to repay setting up cuSPARSE"};
  }
  for (const Operand& operand : step.operands) {
    const std::string_view obstacle = cusparse_obstacle(schedule.program.graph.patterns, operand);
    if (!obstacle.empty()) return {.why = obstacle};
  }
  const Operand& left = step.operands.front();
  const double terms = left.pattern == no_pattern
                           ? static_cast<double>(left.shape.cols)
                           : schedule.program.graph.patterns.stats(left.pattern).longest.row;
  if (terms > longest_unblocked_sum)
    return {.why = "a sum may be so long that cuSPARSE loses digits"};
  Routine routine = Routine::cusparse_sddmm;
  if (step.operation.op == Op::spmm) {
    routine =
        step.operands.back().shape.cols == 1 ? Routine::cusparse_spmv : Routine::cusparse_spmm;
  }
  if (schedule.lowering == Lowering::library)
    return {routine, "the library lowering was asked for"};
  return {routine, routine == Routine::cusparse_spmv
                       ? "nothing fuses with it, and cuSPARSE balances it by entries"
                       : "its rows are too wide for a generated kernel"};
}

/// A whole warp would mostly idle on short rows.
int product_group_size(const PatternTable& patterns, const StepPlan& step) {
  constexpr double long_row = 64;
  if (step.operation.op != Op::spgemm) return 16;
  const Operand& result = step.operands.back();
  return patterns.stats(result.pattern).entries >= long_row * static_cast<double>(result.shape.rows)
             ? 32
             : 8;
}

void choose_lapack(StepPlan& step) {
  const Op op = step.operation.op;
  step.routine = Routine::lapack;
  step.why = "threads go across a batch of small matrices, and inside the routine for large ones";
  if (op == Op::lu_logdet) return;
  std::string_view routine = op == Op::lu_inverse ? "getri" : "trsm";
  if (has_codes(op)) routine = op == Op::cholesky_factor ? "potrf" : "getrf";
  step.name = fmt::format("{}{}", step.operands.front().dtype == DType::f32 ? 's' : 'd', routine);
}

std::string_view vendor_name(Routine routine, bool single) {
  switch (routine) {
    case Routine::gemm: return single ? "sgemm" : "dgemm";
    case Routine::gemv: return single ? "sgemv" : "dgemv";
    case Routine::cublas_gemm: return single ? "cublasSgemm" : "cublasDgemm";
    case Routine::cusparse_sddmm: return "cusparseSDDMM";
    case Routine::cusparse_spmm: return "cusparseSpMM";
    default: return "cusparseSpMV";
  }
}

}  // namespace

void choose_routine(const Schedule& schedule, StepPlan& step) {
  const Machine& machine = schedule.program.machine;
  const Op op = step.operation.op;
  if (is_factorization(op))
    return machine.gpu() ? choose_gpu_factorization(step) : choose_lapack(step);
  Choice choice{.why = schedule.lowering == Lowering::jit
                           ? "no sweep does this operation"
                           : "no library routine does this operation"};
  if (op == Op::product) choice = for_dense_product(machine, step.operands);
  if (machine.gpu() && (op == Op::spmm || op == Op::sddmm))
    choice = for_sparse_product(schedule, step);
  if (multiplies_sparse_by_sparse(op)) choice = for_two_sparse_operands(machine, step.operation);
  step.routine = choice.routine;
  step.why = choice.why;
  if (step.routine == Routine::gpu_product)
    step.group_size = product_group_size(schedule.program.graph.patterns, step);
  if (step.routine != Routine::built_in && step.routine != Routine::gpu_product) {
    step.name = vendor_name(step.routine, step.operands.back().dtype == DType::f32);
  }
}

bool prefers_vendor(const Schedule& schedule, const Node& node) {
  return schedule.program.machine.gpu() && schedule.asked == Lowering::automatic &&
         node.op() == Op::spmm && node.shape.cols == 1;
}

}  // namespace dsl::detail
