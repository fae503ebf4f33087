#include "planner/lowering/vendor_products.hpp"

#include <fmt/format.h>

#include <limits>

#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

/// Below this many multiply-adds, calling BLAS costs more than it saves.
constexpr Index blas_pays_from_terms = 2048;

/// Past this width cusparseSpMM overflows its grid and silently gives zeros.
constexpr Index widest_cusparse_operand = 1'048'560;

/// With 32-bit indices, cuSPARSE fails when the entries come near 2^31.
constexpr double most_narrow_cusparse_entries = 0x1p30;

constexpr Index largest_int = std::numeric_limits<int>::max();

bool fits_blas(const Operand& operand) {
  const auto fits_an_int = [](Extent extent) { return extent <= largest_int; };
  return !operand.on_host && suits_blas(operand.shape, operand.layout) &&
         std::ranges::all_of(std::array{operand.shape.rows, operand.shape.cols, operand.layout.row,
                                        operand.layout.col},
                             fits_an_int);
}

bool has_far_strides(const Operand& operand) {
  const Index widest = widest_vendor_stride_bytes / size_of(operand.dtype);
  return operand.layout.row > widest || operand.layout.col > widest;
}

/// What keeps BLAS or cuBLAS from taking the product, if anything.
std::string_view blas_obstacle(const Machine& machine, const std::vector<Operand>& operands) {
  const Extents &a = operands[0].shape, &result = operands[2].shape;
  if (element_bound({a.cols, result.rows, result.cols}) < blas_pays_from_terms)
    return "the matrices are too small to repay a library call";
  if (!std::ranges::all_of(operands, fits_blas)) return "BLAS cannot take these strides or sizes";
  if (!machine.gpu())
    return result.rows == 1 && result.cols == 1 ? "BLAS would sum this dot product in one long run"
                                                : "";

  if (std::ranges::any_of(operands, has_far_strides)) return "cuBLAS fails on strides this long";
  // cuBLAS wants batch strides that go forwards, and results that lie one after another.
  const Strides& to = operands[2].layout;
  const bool batches =
      operands[0].layout.batch >= 0 && operands[1].layout.batch >= 0 &&
      (result.batch == 1 || to.batch > to.at(0, result.rows - 1, result.cols - 1) - to.offset);
  return batches ? "" : "cuBLAS cannot take these batch strides";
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
                         operand.shape.rows > largest_int || operand.shape.cols > largest_int;
  return !stats.wide && too_large ? "cuSPARSE fails near the limit of 32-bit indices" : "";
}

std::string_view cusparse_obstacle(const Schedule& schedule, const StepPlan& step) {
  if (schedule.asked == Lowering::automatic && schedule.lowering == Lowering::library)
    return "the work is too small to repay setting up cuSPARSE";
  const PatternTable& patterns = schedule.program.graph.patterns;
  for (const Operand& operand : step.operands) {
    const std::string_view obstacle = cusparse_obstacle(patterns, operand);
    if (!obstacle.empty()) return obstacle;
  }
  const Operand& left = step.operands.front();
  const double terms = left.pattern == no_pattern ? left.shape.cols.bound()
                                                  : patterns.stats(left.pattern).longest.row;
  return terms > longest_unblocked_sum ? "a sum may be so long that cuSPARSE loses digits" : "";
}

std::string_view spgemm_obstacle(const PatternTable& patterns, const SparseBySparse& kernel,
                                 const std::vector<Operand>& operands) {
  if (kernel.semiring) return "cuSPARSE has no product over a semiring";
  if (!kernel.all_terms) return "cuSPARSE has no masked product";
  for (const Operand& operand : operands) {
    if (operand.on_host) return "cuSPARSE needs operands that are stored";
    const std::string_view obstacle = cusparse_obstacle(patterns, operand);
    if (!obstacle.empty()) return obstacle;
    if (patterns.stats(operand.pattern).wide != patterns.stats(operands.back().pattern).wide)
      return "cuSPARSE needs indices of one width";
  }
  return "";
}

}  // namespace

void choose_dense_product(const Machine& machine, StepPlan& step) {
  step.why = blas_obstacle(machine, step.operands);
  if (!step.why.empty()) return;
  const Operand& result = step.operands.back();
  const bool single = result.dtype == DType::f32;
  const bool by_vector = !machine.gpu() && (result.shape.rows == 1 || result.shape.cols == 1);
  step.kernel = BlasCall{by_vector};
  step.why = "dense products go to the vendor's library";
  step.origin = machine.gpu() ? "cuBLAS" : "BLAS";
  step.name = machine.gpu() ? fmt::format("cublas{}gemm", single ? 'S' : 'D')
                            : fmt::format("{}{}", single ? 's' : 'd', by_vector ? "gemv" : "gemm");
}

void choose_gpu_sparse_product(const Schedule& schedule, StepPlan& step) {
  step.why = cusparse_obstacle(schedule, step);
  if (!step.why.empty()) return;
  const Operand& result = step.operands.back();
  const auto use = [&](CusparseCall call, std::string_view name, std::string_view why) {
    step.kernel = call;
    step.name = name;
    step.why = schedule.lowering == Lowering::library ? "the library lowering was asked for" : why;
  };
  constexpr std::string_view too_wide = "its rows are too wide for a generated kernel";
  if (result.pattern != no_pattern) {
    use(CusparseCall::sddmm, "cusparseSDDMM", too_wide);
  } else if (result.shape.cols == 1) {
    use(CusparseCall::spmv, "cusparseSpMV",
        "nothing fuses with it, and cuSPARSE balances it by entries");
  } else {
    use(CusparseCall::spmm, "cusparseSpMM", too_wide);
  }
  step.origin = "cuSPARSE";
  step.setup = {Setup::descriptors, Setup::workspace_query, Setup::preprocessing};
}

void offer_to_cusparse_spgemm(const Schedule& schedule, SparseBySparse& kernel, StepPlan& step) {
  step.why = spgemm_obstacle(schedule.program.graph.patterns, kernel, step.operands);
  if (!step.why.empty()) return;
  kernel.by_cusparse = true;
  step.name = "cusparseSpGEMM";
  step.origin = "cuSPARSE";
  step.why = "the library lowering was asked for";
}

bool prefers_vendor(const Schedule& schedule, const Node& node) {
  return schedule.program.machine.gpu() && schedule.asked == Lowering::automatic &&
         node.op() == Op::spmm && node.shape.cols == 1;
}

}  // namespace dsl::detail
