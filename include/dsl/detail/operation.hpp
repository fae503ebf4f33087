// Operation codes, and the two rules that give a result its type: `result_kind` when the
// program is compiled and `result_shape` when the expression is written.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

enum class Function : std::uint8_t {
#define DSL_FUNCTION(name, ...) name,
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
};

/// When an elementwise function gives a sparse result, and with which pattern.
enum class Sparsity : std::uint8_t {
  never,
  first,  ///< if its first operand is sparse: that pattern
  any,    ///< if any operand is: the intersection
  all,    ///< if all are: the union
};

constexpr Sparsity sparsity_of(Function function) {
  constexpr std::array table = {
#define DSL_FUNCTION(name, operands, sparsity, ...) Sparsity::sparsity,
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
  };
  return table[static_cast<std::size_t>(function)];
}

/// The comment on an operation lists its `Operation::arguments`.
enum class Op : std::uint8_t {
  // Leaves. In a graph, the first argument is the slot that supplies the data.
  input,
  number,
  random_key,
  info,

  // What users write.
  map,  // an elementwise `Function`
  dropout,
  cast,
  relabel,  // the same values as another kind, such as a vector from an n x 1 matrix
  product,
  transpose,
  tril,  // diagonal
  triu,  // diagonal
  mask,
  mask_out,
  dense,
  diag,
  diagonal,
  ones_like,
  values,       // entries
  with_values,  // entries
  block,        // row, col, rows, cols
  slice,        // index in the batch
  flatten,
  unflatten,   // rows, cols
  split_cols,  // heads
  concat_cols,
  sum,
  mean,
  max,
  min,
  dot,
  norm,
  row_sum,
  row_max,
  row_norm,
  col_sum,
  batch_sum,
  softmax,
  log_softmax,
  // Those of these that can fail may have an `info` as their last operand.
  cholesky,          // upper
  cholesky_solve,    // upper
  solve_triangular,  // upper
  solve,
  inverse,
  logdet,
  detach,
  as_written,
  gradient,  // of its first operand for its last, an input; a cotangent may come between them

  // What the planner adds.
  constant,       // the bits of a double, which fills the shape
  noise,          // a `Layout`: a hash of its operand, a key, and that position, in [0, 1)
  band,           // a `Layout`: 1 where that position is at most 0, else 0
  sample,         // a dense operand at the node's pattern
  realign,        // transposed, row, col: a sparse operand at the node's pattern, 0 where absent
  paste,          // member, row, col: see `pasted` in graph/box.hpp
  sddmm,          // a * b.t() at the node's pattern
  spmm,           // flipped: sparse times dense, 1 if written as dense times sparse
  sampled_spmm,   // sparse times dense at the node's pattern
  spgemm,         // whole: sparse times sparse at the node's pattern, 1 if that has every term
  masked_spgemm,  // a * b.t(), both sparse, at the node's pattern
  masked_spgemm_sum,  // the sum of that at a third operand's pattern, weighted by its values
  product_residual,   // word, words: that word of a * b less a third operand
  // Factorizations, whose exact meanings are in graph/factorizations.hpp.
  cholesky_factor,
  lu_factor,
  checked,     // the slot of an `info`, or -1 to throw
  substitute,  // transposed
  lu_solve,    // transposed
  lu_inverse,
  lu_logdet,
};

struct Operation {
  Op op = Op::input;
  Function function = Function::copy;
  std::array<Index, 4> arguments = {};

  constexpr bool operator==(const Operation&) const = default;
};

constexpr Kind matrix_kind(bool sparse, bool batch) {
  if (sparse) return batch ? Kind::sparse_batch : Kind::sparse;
  return batch ? Kind::batch : Kind::matrix;
}

constexpr Kind elementwise_kind(Function function, std::initializer_list<Kind> operands) {
  bool any_sparse = false, all_sparse = true, batch = false;
  Kind widest = Kind::scalar;
  for (const Kind kind : operands) {
    any_sparse = any_sparse || is_sparse(kind);
    all_sparse = all_sparse && is_sparse(kind);
    batch = batch || is_batch(kind);
    widest = kind > widest ? kind : widest;
  }
  if (!any_sparse) return widest;
  switch (sparsity_of(function)) {
    case Sparsity::first: return matrix_kind(is_sparse(*operands.begin()), batch);
    case Sparsity::any: return matrix_kind(true, batch);
    case Sparsity::all: return matrix_kind(all_sparse, batch);
    default: return matrix_kind(false, batch);
  }
}

/// The kind of the result of an operation that users write.
constexpr Kind result_kind(Op op, Function function, std::initializer_list<Kind> operands) {
  const Kind a = *operands.begin(), b = *(operands.end() - 1);
  const bool batch = is_batch(a) || is_batch(b);
  switch (op) {
    case Op::map: return elementwise_kind(function, operands);
    case Op::product:
      if (b == Kind::vector && !batch) return Kind::vector;
      return matrix_kind(is_sparse(a) && is_sparse(b), batch);
    case Op::transpose: return a == Kind::vector ? Kind::matrix : a;
    case Op::mask:
    case Op::mask_out:
    case Op::with_values:
    case Op::diag: return matrix_kind(true, batch);
    case Op::dense: return is_sparse(a) ? matrix_kind(false, batch) : a;
    case Op::diagonal:
    case Op::values:
    case Op::row_sum:
    case Op::row_max:
    case Op::row_norm: return batch ? Kind::batch : Kind::vector;
    case Op::col_sum: return matrix_kind(false, batch);
    case Op::slice:
    case Op::batch_sum: return matrix_kind(is_sparse(a), false);
    case Op::cholesky_solve:
    case Op::solve_triangular:
    case Op::solve: return is_batch(a) ? a : *(operands.begin() + 1);
    case Op::logdet: return batch ? Kind::batch : Kind::scalar;
    case Op::flatten:
    case Op::concat_cols: return Kind::matrix;
    case Op::unflatten:
    case Op::split_cols: return Kind::batch;
    case Op::sum:
    case Op::mean:
    case Op::max:
    case Op::min:
    case Op::dot:
    case Op::norm: return Kind::scalar;
    default: return a;
  }
}

/// What a shape check needs to know of an operand.
struct Signature {
  Kind kind = Kind::scalar;
  Shape shape;
  std::string_view name = {};
};

/// The shape of a result of that kind. Throws `ShapeError` or `IndexError` on a misfit.
Shape result_shape(const Operation& operation, Kind kind, std::span<const Signature> operands);

}  // namespace dsl::detail
