// Operations as users write them, and the two rules that give a result its type: `result_kind` when
// the program is compiled and `result_shape` when the expression is written.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <variant>

#include "dsl/detail/function.hpp"
#include "dsl/semiring.hpp"

namespace dsl::detail {

enum class WrittenOp : std::uint8_t {
#define DSL_OPERATION(name, ...) name,
#include "dsl/detail/operations.def"
#undef DSL_OPERATION
};

enum class Krylov : std::uint8_t { cg, bicgstab, gmres };

/// The arguments of operations that are not operands.
namespace attr {

using None = std::monostate;

/// Of a leaf in a graph: which of a call's inputs or arguments supplies the data.
struct Slot {
  Index index = 0;
  bool operator==(const Slot&) const = default;
};

/// It is above the main one if positive.
struct Diagonal {
  Index index = 0;
  bool operator==(const Diagonal&) const = default;
};

struct Block {
  Index row = 0, col = 0, rows = 0, cols = 0;
  bool operator==(const Block&) const = default;
};

/// A matrix of a batch.
struct Member {
  Index index = 0;
  bool operator==(const Member&) const = default;
};

/// The `entry_count` of the sparse operand.
struct Entries {
  Index count = 0;
  bool operator==(const Entries&) const = default;
};

/// The extents of each matrix of the result.
struct Matrices {
  Index rows = 0, cols = 0;
  bool operator==(const Matrices&) const = default;
};

struct Heads {
  Index count = 1;
  bool operator==(const Heads&) const = default;
};

/// The new extents, and whether they are those of a batch.
struct Reshaping {
  Shape shape;
  Index as_batch = 0;
  bool operator==(const Reshaping&) const = default;
};

struct Sequences {
  Index count = 1, heads = 1;
  bool operator==(const Sequences&) const = default;
};

struct Repeats {
  Index count = 1;
  bool operator==(const Repeats&) const = default;
};

/// How many of each row.
struct Kept {
  Index count = 1;
  bool operator==(const Kept&) const = default;
};

struct Triangle {
  bool upper = false;
  bool operator==(const Triangle&) const = default;
};

/// By Cholesky's method, or else by LU.
struct Factoring {
  bool by_cholesky = false;
  bool operator==(const Factoring&) const = default;
};

/// Those of a core operation, as plain numbers.
using Words = std::array<Index, 4>;

}  // namespace attr

using WrittenAttributes =
    std::variant<attr::None, attr::Slot, attr::Diagonal, attr::Block, attr::Member, attr::Entries,
                 attr::Matrices, attr::Heads, attr::Reshaping, attr::Sequences, attr::Repeats,
                 attr::Kept, attr::Triangle, attr::Factoring, attr::Words, Krylov, Shape, DType,
                 Kind, Reduce, Semiring>;

struct WrittenOperation {
  constexpr WrittenOperation(WrittenOp code = WrittenOp::input, const WrittenAttributes& given = {})
      : op(code), attributes(given) {}
  constexpr WrittenOperation(WrittenOp code, Function applied, const WrittenAttributes& given = {})
      : op(code), function(applied), attributes(given) {}

  template <class Attributes>
  constexpr const Attributes& get() const {
    return std::get<Attributes>(attributes);
  }
  bool operator==(const WrittenOperation&) const = default;

  WrittenOp op;
  Function function = Function::copy;   ///< of a `map` or a `paste`
  std::uint8_t core_op = 0, order = 0;  ///< of a `core`
  WrittenAttributes attributes;
};

/// Of a stack or a Kronecker product. Columns make a column, unless they go side by side.
constexpr Kind joined_kind(std::span<const Kind> operands, bool side_by_side = false) {
  bool sparse = false, batch = false, columns = !side_by_side;
  for (const Kind kind : operands) {
    sparse = sparse || is_sparse(kind);
    batch = batch || is_batch(kind);
    columns = columns && kind <= Kind::vector;
  }
  return columns ? Kind::vector : matrix_kind(sparse, batch);
}

constexpr Kind product_kind(Kind a, Kind b) {
  const bool batch = is_batch(a) || is_batch(b);
  return b == Kind::vector && !batch ? b : matrix_kind(is_sparse(a) && is_sparse(b), batch);
}

/// Of a solve, whose first operands are a matrix and a right-hand side.
constexpr Kind solution_kind(std::span<const Kind> operands) {
  return is_batch(operands[0]) ? Kind::batch : operands[1];
}

constexpr Kind result_kind(const WrittenOperation& operation, std::span<const Kind> operands) {
  const Kind a = operands.front(), z = operands.back();
  const bool batch = is_batch(a) || is_batch(z);
#define DSL_OPERATION(name, attributes, ...) \
  if (operation.op == WrittenOp::name) return __VA_ARGS__;
#include "dsl/detail/operations.def"
#undef DSL_OPERATION
  __builtin_unreachable();
}

class Partitioning;

/// Which extents of a value are divided among ranks. Its tensors keep these alive.
struct Distribution {
  const Partitioning *rows = nullptr, *cols = nullptr;
  bool is_diagonal = false;  ///< it is the `diag` of a distributed vector

  bool any() const { return rows != nullptr || cols != nullptr; }
};

/// What a shape check needs to know of an operand.
struct Signature {
  Kind kind = Kind::scalar;
  Shape shape;
  std::string_view name = {};
  Distribution distribution = {};
};

struct Dimensions {
  Shape shape;
  Distribution distribution;
};

/// Throws `ShapeError` or `IndexError` on a misfit.
Shape result_shape(const WrittenOperation& operation, std::span<const Signature> operands);
/// The same, and throws `Error` for what cannot be done with distributed operands.
Dimensions result_dimensions(const WrittenOperation& operation,
                             std::span<const Signature> operands);

}  // namespace dsl::detail
