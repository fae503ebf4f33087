#include "graph/gradients/derivatives.hpp"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "graph/build.hpp"
#include "graph/shapes.hpp"

namespace dsl::detail {
namespace {
namespace symbolic {

/// A node, or a number that becomes one when it meets a node.
struct Symbol {
  Symbol(double value) : number(value) {}
  Symbol(Graph& in, NodeId node) : graph(&in), id(node) {}

  NodeId beside(const Symbol& node) const {
    return graph != nullptr ? id : constant(*node.graph, (*node.graph)[node.id].dtype, number);
  }

  Graph* graph = nullptr;
  NodeId id = 0;
  double number = 0;
};

/// The result is on the pattern of the first sparse operand, whatever the function.
Symbol apply(Function function, std::initializer_list<Symbol> operands) {
  const Symbol& known = *std::ranges::find_if(operands, &Symbol::graph);
  Graph& graph = *known.graph;
  NodeList ids;
  Shape shape;
  PatternId pattern = no_pattern;
  for (const Symbol& operand : operands) {
    ids.push_back(operand.beside(known));
    shape = broadcast(shape, graph[ids.back()].shape);
    if (pattern == no_pattern) pattern = graph[ids.back()].pattern;
  }
  return {graph, elementwise(graph, function, ids, shape, pattern)};
}

Symbol operator-(Symbol a) { return apply(Function::negate, {a}); }
Symbol operator+(Symbol a, Symbol b) { return apply(Function::add, {a, b}); }
Symbol operator-(Symbol a, Symbol b) { return apply(Function::subtract, {a, b}); }
Symbol operator/(Symbol a, Symbol b) { return apply(Function::divide, {a, b}); }
Symbol operator<(Symbol a, Symbol b) { return apply(Function::less, {a, b}); }
Symbol operator<=(Symbol a, Symbol b) { return apply(Function::less_equal, {a, b}); }
Symbol operator>(Symbol a, Symbol b) { return apply(Function::greater, {a, b}); }

#define DSL_FUNCTION(name, ...)                          \
  template <class... Operands>                           \
  Symbol name(Operands... operands) {                    \
    return apply(Function::name, {Symbol(operands)...}); \
  }
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION

Symbol operator*(Symbol a, Symbol b) {
  const Symbol& known = a.graph != nullptr ? a : b;
  return {*known.graph, scaled_by(*known.graph, a.beside(known), b.beside(known))};
}

std::vector<Symbol> gradients(Function function, Symbol g, Symbol y, Symbol a, Symbol b, Symbol c) {
#define DSL_LIST(...) {__VA_ARGS__}
#define DSL_FUNCTION(name, operands, sparsity, cost, list, ...) \
  if (function == Function::name) return DSL_LIST list;
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
#undef DSL_LIST
  return {};
}

}  // namespace symbolic

bool is_constant_one(const Node& node) {
  return node.op() == Op::constant && constant_value(node) == 1;
}

}  // namespace

NodeId scaled_by(Graph& graph, NodeId a, NodeId b) {
  for (const auto& [one, other] : {std::pair(a, b), std::pair(b, a)}) {
    const Node& unit = graph[one];
    if (is_constant_one(unit) && (unit.scalar() || (unit.pattern == graph[other].pattern &&
                                                    unit.shape == graph[other].shape)))
      return other;
    const Node& rest = graph[other];
    if (unit.op() == Op::constant && rest.op() == Op::constant && rest.scalar())
      return constant(graph, unit.dtype, constant_value(unit) * constant_value(rest), unit.shape,
                      unit.pattern);
  }
  return elementwise(graph, Function::multiply, {a, b});
}

std::optional<NodeId> pulled_through_map(Graph& graph, NodeId map, NodeId g, std::size_t position) {
  const Node &node = graph[map], &cotangent = graph[g];
  const auto symbol = [&](NodeId id) -> symbolic::Symbol {
    if (!cotangent.sparse() || graph[id].scalar()) return {graph, id};
    const Shape shape{graph[id].shape.batch, node.shape.rows, node.shape.cols};
    return {graph, at_pattern(graph, id, cotangent.pattern, shape)};
  };
  const auto operand = [&](std::size_t at) {
    return symbol(node.operands[std::min(at, node.operands.size() - 1)]);
  };
  const std::vector<symbolic::Symbol> all = symbolic::gradients(
      node.operation.function, {graph, g}, symbol(map), operand(0), operand(1), operand(2));
  if (position >= all.size() || all[position].graph == nullptr) return {};
  return all[position].id;
}

}  // namespace dsl::detail
