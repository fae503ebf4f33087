// The core graph, which holds every version of an expression that the planner makes.
#pragma once

#include "graph/basic_graph.hpp"
#include "graph/operation.hpp"

namespace dsl::detail {

/// Its type is that of its first result. A `result` node reads another.
struct Node {
  Operation operation;
  DType dtype = DType::f32;
  Extents shape;
  PatternId pattern = no_pattern;
  NodeList operands = {};

  Op op() const { return operation.op; }
  template <class Wanted>
  const Wanted& get() const {
    return operation.get<Wanted>();
  }
  ValueType type() const { return {dtype, shape, pattern}; }

  bool is(Function function) const { return op() == Op::map && operation.function == function; }
  bool is(Reduction reduction) const { return op() == Op::reduce && get<Reduction>() == reduction; }
  bool reduces(Axis axis) const { return op() == Op::reduce && get<Reduction>().axis == axis; }
  bool is_total() const { return reduces(Axis::all); }

  bool sparse() const { return pattern != no_pattern; }
  bool scalar() const { return !sparse() && shape.single(); }

  Order order() const { return operation.order; }
  bool has_order() const;
  bool pinned() const { return order() == Order::pinned; }

  /// Reads its operand's memory through another layout, and computes nothing.
  bool view() const;

  std::size_t hash() const;
  void substitute(const SymbolValues& values);
  bool operator==(const Node&) const = default;
};

class Graph : public BasicGraph<Node> {
 public:
  PatternTable patterns;
  std::vector<std::shared_ptr<const TiledComputation>> tiled_computations;
  /// Gradients then take a cotangent as dense before they multiply it by a sparse factor.
  bool avoids_sparse_products = false;
};

}  // namespace dsl::detail
