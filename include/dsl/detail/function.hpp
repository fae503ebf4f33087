// The codes of the elementwise functions, and the kinds of their results.
#pragma once

#include <array>
#include <cstddef>
#include <span>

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

constexpr Kind matrix_kind(bool sparse, bool batch) {
  if (sparse) return batch ? Kind::sparse_batch : Kind::sparse;
  return batch ? Kind::batch : Kind::matrix;
}

constexpr Kind elementwise_kind(Function function, std::span<const Kind> operands) {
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
    case Sparsity::first: return matrix_kind(is_sparse(operands.front()), batch);
    case Sparsity::any: return matrix_kind(true, batch);
    case Sparsity::all: return matrix_kind(all_sparse, batch);
    case Sparsity::never: break;
  }
  return matrix_kind(false, batch);
}

}  // namespace dsl::detail
