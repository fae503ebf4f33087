#include "graph/shapes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "graph/op_table.hpp"

namespace dsl::detail {
namespace {

/// The shape rules of one written operation, and the words for breaking them.
class ShapeCheck {
 public:
  ShapeCheck(const Operation& operation, std::span<const Signature> operands)
      : operation_(operation),
        operands_(operands),
        a_(operands.front().shape),
        b_(operands.back().shape) {}

  Shape elementwise() const {
    Shape result;
    for (const Signature& operand : operands_) {
      const Shape& shape = operand.shape;
      result = {fit(result.batch, shape.batch, "batch sizes"),
                fit(result.rows, shape.rows, "row counts"),
                fit(result.cols, shape.cols, "column counts")};
    }
    for (const Signature& operand : operands_) {
      if (is_sparse(operand.kind) &&
          (operand.shape.rows != result.rows || operand.shape.cols != result.cols)) {
        fail("a sparse operand does not broadcast");
      }
    }
    return result;
  }

  Shape equal_shapes() const {
    if (a_.rows != b_.rows || a_.cols != b_.cols) fail("the shapes must be equal");
    return {batch(), a_.rows, a_.cols};
  }

  Shape product() const {
    if (a_.cols != b_.rows) fail(fmt::format("the inner sizes {} and {} differ", a_.cols, b_.rows));
    return {batch(), a_.rows, b_.cols};
  }

  Shape square() const {
    if (a_.rows != a_.cols) fail("the matrix must be square");
    return a_;
  }

  Shape solution() const {
    if (square().rows != b_.rows)
      fail(fmt::format("the row counts {} and {} differ", a_.rows, b_.rows));
    return {batch(), b_.rows, b_.cols};
  }

  Shape relabel(Kind kind) const {
    if (kind == Kind::scalar && !a_.single()) fail("a scalar must be 1x1");
    if (kind == Kind::vector && a_.cols != 1) fail("a vector must have one column");
    return a_;
  }

  Shape with_values(Index entries) const {
    if (a_.rows != entries || a_.cols != 1) {
      fail(fmt::format("the pattern needs a column of {} values", entries));
    }
    return {batch(), b_.rows, b_.cols};
  }

  Shape block(Index i, Index j, Index m, Index n) const {
    if (m < 0 || n < 0) fail(fmt::format("the part's shape {}x{} is negative", m, n));
    if (i < 0 || j < 0 || i > a_.rows - m || j > a_.cols - n) {
      fail<IndexError>(fmt::format("the {}x{} part at ({}, {}) is out of range", m, n, i, j));
    }
    return {a_.batch, m, n};
  }

  Shape slice(Index k) const {
    if (k < 0 || k >= a_.batch) fail<IndexError>(fmt::format("matrix {} is out of range", k));
    return {1, a_.rows, a_.cols};
  }

  Shape unflatten(Index m, Index n) const {
    if (m < 0 || n < 0 || saturating_product(m, n) != a_.cols) {
      fail(fmt::format("a row of {} does not make a {}x{} matrix", a_.cols, m, n));
    }
    return {a_.rows, m, n};
  }

  Shape split_cols(Index heads) const {
    if (heads < 1 || a_.cols % heads != 0) {
      fail(fmt::format("{} columns do not split into {} heads", a_.cols, heads));
    }
    return {heads, a_.rows, a_.cols / heads};
  }

  Index merged_extent(Index outer, Index inner) const {
    const Index extent = saturating_product(outer, inner);
    if (extent == max_index) fail("the result would have more than 2^63 columns");
    return extent;
  }

 private:
  Index batch() const { return fit(a_.batch, b_.batch, "batch sizes"); }

  Index fit(Index a, Index b, std::string_view what) const {
    if (a != b && a != 1 && b != 1) fail(fmt::format("the {} {} and {} differ", what, a, b));
    return broadcast(a, b);
  }

  std::string_view name_of_operand(std::size_t position) const {
    static constexpr std::array<std::array<std::string_view, 3>, 3> unnamed = {
        {{"the operand"},
         {"the left operand", "the right operand"},
         {"the first operand", "the second", "the third"}}};
    const std::string_view name = operands_[position].name;
    return name.empty() ? unnamed[operands_.size() - 1][position] : name;
  }

  template <class Exception = ShapeError>
  [[noreturn]] void fail(std::string_view cause) const {
    std::string text;
    for (std::size_t position = 0; position < operands_.size(); ++position) {
      const Signature& operand = operands_[position];
      if (position > 0) text += position + 1 == operands_.size() ? " and " : ", ";
      text += fmt::format("{} is {}", name_of_operand(position),
                          shape_text(operand.shape, is_batch(operand.kind)));
    }
    const auto what = operation_.op == Op::relabel ? "conversion" : name_of(operation_);
    throw Exception(fmt::format("{}: {}; {}", what, text, cause));
  }

  const Operation& operation_;
  std::span<const Signature> operands_;
  const Shape& a_;
  const Shape& b_;
};

}  // namespace

Shape result_shape(const Operation& operation, Kind kind, std::span<const Signature> operands) {
  const ShapeCheck check(operation, operands);
  const Shape& a = operands.front().shape;
  const auto& [first, second, third, fourth] = operation.arguments;
  switch (operation.op) {
    case Op::map: return check.elementwise();
    case Op::relabel: return check.relabel(kind);
    case Op::product: return check.product();
    case Op::transpose: return {a.batch, a.cols, a.rows};
    case Op::mask:
    case Op::mask_out: return check.equal_shapes();
    case Op::diag: return {1, a.rows, a.rows};
    case Op::diagonal: return {a.batch, std::min(a.rows, a.cols), 1};
    case Op::values: return {a.batch, first, 1};
    case Op::with_values: return check.with_values(first);
    case Op::block: return check.block(first, second, third, fourth);
    case Op::slice: return check.slice(first);
    case Op::flatten: return {1, a.batch, check.merged_extent(a.rows, a.cols)};
    case Op::unflatten: return check.unflatten(first, second);
    case Op::split_cols: return check.split_cols(first);
    case Op::concat_cols: return {1, a.rows, check.merged_extent(a.batch, a.cols)};
    case Op::dot: check.equal_shapes(); return {};
    case Op::sum:
    case Op::mean:
    case Op::max:
    case Op::min:
    case Op::norm: return {};
    case Op::row_sum:
    case Op::row_max:
    case Op::row_norm: return {a.batch, a.rows, 1};
    case Op::col_sum: return {a.batch, 1, a.cols};
    case Op::batch_sum: return {1, a.rows, a.cols};
    // An `Info` after the operands has no part in their shapes.
    case Op::cholesky:
    case Op::inverse: return ShapeCheck(operation, operands.first(1)).square();
    case Op::cholesky_solve:
    case Op::solve_triangular:
    case Op::solve: return ShapeCheck(operation, operands.first(2)).solution();
    case Op::logdet: return {check.square().batch, 1, 1};
    default: return a;
  }
}

std::string shape_text(const Shape& shape, bool batched) {
  return batched ? fmt::format("{} of {}x{}", shape.batch, shape.rows, shape.cols)
                 : fmt::format("{}x{}", shape.rows, shape.cols);
}

void check_extents(const Type& type) {
  if (std::min({type.shape.batch, type.shape.rows, type.shape.cols}) < 0) {
    throw ShapeError(fmt::format("a tensor cannot be {}: an extent is negative",
                                 shape_text(type.shape, is_batch(type.kind))));
  }
}

}  // namespace dsl::detail
