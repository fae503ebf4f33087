// What defines an operation. Each file of this folder has a family of them: the written operations,
// and the core ones that they become.
#pragma once

#include "graph/function_table.hpp"
#include "graph/gradients/pullback.hpp"
#include "graph/ops/operand_check.hpp"
#include "graph/ops/spelling.hpp"
#include "graph/row_program.hpp"
#include "graph/sizes/matrix_size.hpp"
#include "graph/written_graph.hpp"

namespace dsl::detail {

class BackwardPasses;

/// A function that has no default, so that a definition which leaves it out does not compile.
template <class Signature>
class Required {
 public:
  template <std::convertible_to<Signature*> Callable>
  constexpr Required(Callable callable) : function_(callable) {}
  constexpr operator Signature*() const { return function_; }

 private:
  Signature* function_;
};

/// How many operands an operation takes.
struct Arity {
  constexpr Arity(std::size_t exactly) : least(exactly), most(exactly) {}
  constexpr Arity(std::size_t from, std::size_t to) : least(from), most(to) {}
  bool allows(std::size_t count) const { return count >= least && count <= most; }

  std::size_t least, most;
};

/// Where the values of a node come from.
enum class Nature : std::uint8_t {
  computed,
  leaf,
  generator,
  view,
  view_if_dense,
  merge,
  arrangement,
  mark,  ///< it is its operand, with something for the planner to note
};

// Written operations

/// Which elements of its operands an element (i, j) of a result depends on.
enum class Footprint : std::uint8_t {
  any,
  copy,         ///< it is element (i, j), perhaps in another type
  elementwise,  ///< a function of the elements (i, j)
  selection,    ///< element (i, j) of the first, or nothing
  transposed,
  shifted,
  diagonal,
  row_and_column,
};

struct PatternInference {
  PatternTable& patterns;
  const WrittenGraph& graph;
  const WrittenNode& node;
  PatternId first, last;  ///< of the operands
};

/// A written node whose operands have become core nodes. As a rule, none of them is empty.
struct Desugaring {
  Graph& graph;
  const WrittenNode& node;
  NodeList operands;
  Order order;  ///< pinned beneath an `as_written`
  BackwardPasses& backward;

  NodeId a() const { return operands.front(); }

  /// A core node of the written one's type.
  NodeId add(const Operation& operation, const NodeList& of) const {
    return graph.add({operation, node.dtype, node.shape, node.pattern, of});
  }
  NodeId add(const Operation& operation) const { return add(operation, operands); }
  NodeId add_in_order(Operation operation) const {
    operation.order = order;
    return add(operation);
  }
};

struct WrittenDefinition {
  Arity operands;
  Footprint footprint = Footprint::any;
  Nature nature = Nature::computed;
  /// Throws for operands of the wrong kinds, as the typed function fails to compile.
  Required<void(const OperandCheck&)> check_kinds;
  Required<Shape(const OperandCheck&)> shape;
  Required<NodeId(const Desugaring&)> desugar;

  /// Of a sparse result.
  PatternId (*pattern)(const PatternInference&) = [](const PatternInference& of) {
    return of.first;
  };
  /// Whether the result's values depend on an operand's, as far as gradients go.
  bool (*passes_gradient)(const WrittenOperation&, std::size_t position,
                          std::size_t operands) = nullptr;  ///< null if on all of them
  double value_of_nothing = 0;        ///< the result when an operand has no elements
  bool takes_empty_operands = false;  ///< unless this leaves that case to `desugar`
  bool mixes_types = false;
  /// An operand that, if it is given, must be a leaf that holds no number.
  struct Argument {
    std::size_t position;
    WrittenOp leaf;
  };
  std::optional<Argument> argument = {};
  Text (*spelling)(const Spelling<WrittenNode>&) = as_call<WrittenNode>;
};

// Core operations

/// How far planning has come.
enum class Stage : std::uint8_t { differentiating, desugared, rewriting, lowered };

/// The stages in which an operation may be in the graph.
struct Lifetime {
  Stage first = Stage::differentiating, last = Stage::lowered;
};
inline constexpr Lifetime until_lowered{.last = Stage::rewriting};
inline constexpr Lifetime made_by_rules{.first = Stage::rewriting};

struct Costing {
  const Node& node;
  MatrixSize result;
  std::span<const MatrixSize> operands;

  const MatrixSize& a() const { return operands.front(); }
};

/// A view with `shape`, of something that has these strides.
struct Viewing {
  const Operation& operation;
  const Extents& shape;
  const Strides& strides;
};

struct Definition {
  Arity operands;
  /// Whether the node has the type that its operands imply.
  Required<bool(const Graph&, const Node&)> is_well_formed;
  Required<double(const Costing&)> flops;
  Required<Pulled(const Pullback&)> pullback;

  Nature nature = Nature::computed;
  Lifetime lifetime = {};
  bool has_order = false;  ///< it sums in an order that rules may change
  bool mixes_types = false;
  bool makes_solver = false;  ///< its result is an object that its step owns, and has no elements
  Strides (*strides)(const Viewing&) = nullptr;                      ///< of a view
  RowProgram (*row_program)() = nullptr;                             ///< if rows are independent
  std::vector<ValueType> (*further_results)(const Node&) = nullptr;  ///< after the first
  std::string (*name)(const Operation&) = nullptr;  ///< if its attributes are part of it
  Text (*spelling)(const Spelling<Node>&) = as_call<Node>;
};

// An operation that is listed and not defined fails to link.
namespace written {
#define DSL_OPERATION(name, ...) extern const WrittenDefinition name;
#include "dsl/detail/operations.def"
#undef DSL_OPERATION
}  // namespace written

namespace core {
#define DSL_CORE_OPERATION(name, ...) extern const Definition name;
#include "graph/ops/core_operations.def"
#undef DSL_CORE_OPERATION
}  // namespace core

// Each throws `Error` for a code that is not listed.
const WrittenDefinition& definition_of(WrittenOp op);
const Definition& definition_of(Op op);

inline Footprint footprint_of(WrittenOp op) { return definition_of(op).footprint; }

/// Whether its attributes are of the type that its row gives.
bool has_own_attributes(const WrittenOperation& operation);
bool has_own_attributes(const Operation& operation);

inline Strides view_strides(const Operation& view, const Extents& shape,
                            const Strides& of_operand) {
  return definition_of(view.op).strides({view, shape, of_operand});
}

// Parts that many definitions share.

inline void any_kinds(const OperandCheck& /*check*/) {}
inline void needs_dense_batch(const OperandCheck& check) {
  check.needs(check.kind() == Kind::batch, "a dense batch");
}
inline void needs_dense_matrix(const OperandCheck& check) {
  check.needs(check.kind() == Kind::matrix, "a dense matrix");
}
inline Shape shape_of_first(const OperandCheck& check) { return check.a(); }
inline bool only_from_first(const WrittenOperation& /*operation*/, std::size_t position,
                            std::size_t /*operands*/) {
  return position == 0;
}
inline bool from_none(const WrittenOperation& /*operation*/, std::size_t /*position*/,
                      std::size_t /*operands*/) {
  return false;
}

inline bool is_like_operand(const Graph& graph, const Node& node) {
  const Node& a = graph.operand(node);
  return a.pattern == node.pattern && a.shape == node.shape;
}
inline double no_flops(const Costing& /*costing*/) { return 0; }

}  // namespace dsl::detail
