// Core operations: the smaller language that written ones are turned into, and that rules rewrite.
#pragma once

#include <string>

#include "dsl/detail/operation.hpp"
#include "graph/reduction.hpp"
#include "graph/semiring.hpp"
#include "graph/sizes/extent.hpp"

namespace dsl::detail {

enum class Op : std::uint8_t {
#define DSL_CORE_OPERATION(name, ...) name,
#include "graph/ops/core_operations.def"
#undef DSL_CORE_OPERATION
};

struct TiledComputation;

/// X with T X = B, or T.t() X = B, where T is one triangle of a sparse matrix.
struct SparseSubstitution {
  bool upper = false, transposed = false;
  bool operator==(const SparseSubstitution&) const = default;
};

namespace attr {

struct Constant {
  std::uint64_t bits = 0;  ///< of a double, so that NaN equals itself and 0 differs from -0
  bool operator==(const Constant&) const = default;
};

/// The number of elements of a shape.
struct Count {
  Extents of;
  bool operator==(const Count&) const = default;
};

/// The position of a part's first element.
struct Corner {
  Extents first = {0, 0, 0};
  bool operator==(const Corner&) const = default;
};

/// Position (i, j) of the result is (i + row, j + col) of the operand, or (j, i) if transposed.
struct Realignment {
  bool transposed = false;
  Extent row = 0, col = 0;
  bool operator==(const Realignment&) const = default;
};

struct Transposed {
  bool is_set = false;
  bool operator==(const Transposed&) const = default;
};

struct Gathering {
  bool is_flipped = false;  ///< it was written as dense times sparse
  bool in_blocks = false;   ///< of features, each of which stays in the cache while it is gathered
  bool operator==(const Gathering&) const = default;
};

/// Whether a product's pattern has a place for every term.
struct AllTerms {
  bool is_set = false;
  bool operator==(const AllTerms&) const = default;
};

struct Stacking {
  bool side_by_side = false;
  bool operator==(const Stacking&) const = default;
};

/// One of the doubles whose sum stands for a wider number.
struct Word {
  int index = 0, count = 1;
  bool operator==(const Word&) const = default;
};

/// Which result of the operand; the first is the operand itself.
struct Result {
  int index = 1;
  bool operator==(const Result&) const = default;
};

struct Tiles {
  const TiledComputation* computation = nullptr;  ///< which the graph owns
  bool operator==(const Tiles&) const = default;
};

struct Iteration {
  Krylov method = Krylov::cg;
  bool transposed = false;
  bool operator==(const Iteration&) const = default;
};

}  // namespace attr

using Attributes =
    std::variant<attr::None, attr::Slot, attr::Constant, attr::Count, attr::Corner,
                 attr::Realignment, attr::Transposed, attr::Gathering, attr::AllTerms, attr::Word,
                 attr::Result, attr::Stacking, attr::Tiles, attr::Iteration, SparseSubstitution,
                 Strides, Reduction, Axis, Monoid, SemiringTerms, Choice>;

/// How far a product, sum or norm is still as the user wrote it.
enum class Order : std::uint8_t {
  free,
  pinned,        ///< by `as_written`
  reassociated,  ///< by the planner
};

struct Operation {
  /// With the default value of its attributes.
  Operation(Op code = Op::input, Function applied = Function::copy);
  Operation(Op code, const Attributes& given) : op(code), attributes(given) {}

  template <class Wanted>
  const Wanted& get() const {
    return std::get<Wanted>(attributes);
  }
  bool operator==(const Operation&) const = default;

  Op op;
  Function function = Function::copy;  ///< of a `map` or a `paste`
  Order order = Order::free;           ///< kept here, so that it follows a product under masks
  Attributes attributes;
};

/// As reports show it: the function's name for a map.
std::string name_of(const Operation& operation);

/// Has its values in memory before the plan starts.
bool is_leaf(Op op);

/// Computes each element from its position alone.
bool is_generator(Op op);

inline bool is_decomposition(Op op) {
  return op == Op::qr || op == Op::eigh || op == Op::svd || op == Op::det;
}

/// Turns a batch into one matrix by writing it through the inverse view.
bool is_merge(Op op);
/// Has the elements of its operands, whose steps write them in their places where they can.
bool is_arrangement(Op op);

}  // namespace dsl::detail
