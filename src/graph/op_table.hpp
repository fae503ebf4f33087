// Facts about operations and elementwise functions.
#pragma once

#include <string_view>

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

struct FunctionInfo {
  std::string_view name;
  int operands;
  int cost;
  std::string_view formula;
};

const FunctionInfo& info_of(Function function);

std::string_view name_of(Op op);
/// The function's name for a map, else the operation's.
std::string_view name_of(const Operation& operation);
std::string_view name_of(DType dtype);

/// Has its values in memory before the plan starts.
constexpr bool is_leaf(Op op) {
  return op == Op::input || op == Op::number || op == Op::random_key || op == Op::info ||
         op == Op::constant;
}

/// Computes each element from its position alone.
constexpr bool is_generator(Op op) { return op == Op::noise || op == Op::band; }

/// Reduces all elements to one.
constexpr bool is_total(Op op) { return op == Op::sum || op == Op::max || op == Op::min; }

constexpr bool is_norm(Op op) { return op == Op::norm || op == Op::row_norm; }

/// Sums across rows or matrices, where neighbouring results read neighbouring elements.
constexpr bool is_sum_across(Op op) { return op == Op::col_sum || op == Op::batch_sum; }

constexpr bool multiplies_sparse_by_sparse(Op op) {
  return op == Op::spgemm || op == Op::masked_spgemm || op == Op::masked_spgemm_sum;
}

/// Turns a batch into one matrix by writing it through the inverse view.
constexpr bool is_merge(Op op) { return op == Op::flatten || op == Op::concat_cols; }

}  // namespace dsl::detail
