#include "graph/gradients/derivatives.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <initializer_list>
#include <vector>

#include "graph/build.hpp"
#include "graph/sizes/shapes.hpp"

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

  // These two are for the cotangent, and what is made from it.
  std::optional<NodeId> reach;
  bool scaled = false;  ///< by something that may be infinite or NaN
};

/// The result is on the pattern of the first sparse operand, whatever the function.
Symbol node_for(Function function, std::initializer_list<Symbol> operands) {
  const Symbol& known = *std::ranges::find_if(operands, &Symbol::graph);
  Graph& graph = *known.graph;
  NodeList ids;
  Extents shape;
  PatternId pattern = no_pattern;
  for (const Symbol& operand : operands) {
    ids.push_back(operand.beside(known));
    shape = broadcast(shape, graph[ids.back()].shape);
    if (pattern == no_pattern) pattern = graph[ids.back()].pattern;
  }
  return {graph, elementwise(graph, function, ids, shape, pattern)};
}

/// `result`, with the reach that it gets from the cotangent among its operands, if any.
Symbol with_reach(Symbol result, Function function, std::initializer_list<Symbol> operands) {
  const auto carries = [](const Symbol& operand) { return operand.reach.has_value(); };
  const Symbol* carrier = std::ranges::find_if(operands, carries);
  if (carrier == operands.end()) return result;
  const auto reach_of = [](const Symbol& of) {
    return of.reach ? Symbol(*of.graph, *of.reach) : Symbol(0);
  };
  const Symbol* at = operands.begin();
  result.reach = carrier->reach;
  result.scaled = std::ranges::any_of(operands, &Symbol::scaled);
  if (function == Function::where) {
    if (at[1].reach != at[2].reach)
      result.reach = node_for(function, {at[0], reach_of(at[1]), reach_of(at[2])}).id;
  } else if (function == Function::drop) {
    result.reach = node_for(function, {reach_of(at[0]), at[1], at[2]}).id;
  } else {
    result.scaled |= std::ranges::any_of(
        operands, [&](const Symbol& operand) { return !carries(operand) && operand.graph; });
  }
  return result;
}

Symbol apply(Function function, std::initializer_list<Symbol> operands) {
  return with_reach(node_for(function, operands), function, operands);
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
  const NodeId product = scaled_by(*known.graph, a.beside(known), b.beside(known));
  return with_reach({*known.graph, product}, Function::multiply, {a, b});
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

std::optional<CotangentTerm> pulled_through_map(Graph& graph, NodeId map, const CotangentTerm& g,
                                                std::size_t position) {
  const Node &node = graph[map], &cotangent = graph[g.value];
  const auto symbol = [&](NodeId id) -> symbolic::Symbol {
    if (!cotangent.sparse() || graph[id].scalar()) return {graph, id};
    const Extents shape{graph[id].shape.batch, node.shape.rows, node.shape.cols};
    return {graph, at_pattern(graph, id, cotangent.pattern, shape)};
  };
  const auto operand = [&](std::size_t at) {
    return symbol(node.operands[std::min(at, node.operands.size() - 1)]);
  };
  symbolic::Symbol seed{graph, g.value};
  seed.reach = g.reach_node(graph);
  const std::vector<symbolic::Symbol> all = symbolic::gradients(
      node.operation.function, seed, symbol(map), operand(0), operand(1), operand(2));
  if (position >= all.size() || all[position].graph == nullptr) return {};
  const symbolic::Symbol& own = all[position];
  const NodeId value = own.scaled && g.reach ? guarded(graph, *g.reach, own.id) : own.id;
  return CotangentTerm{value, own.reach, g.from_parts}.simplified(graph);
}

bool has_gradient(Function function, std::size_t position) {
  static const auto table = [] {
    const auto positions_of = [](Function each) {
      Graph graph;
      const symbolic::Symbol x{graph, graph.add({})};
      std::bitset<3> positions;
      const std::vector<symbolic::Symbol> all = symbolic::gradients(each, x, x, x, x, x);
      for (std::size_t at = 0; at < all.size(); ++at) positions[at] = all[at].graph != nullptr;
      return positions;
    };
    return std::array{
#define DSL_FUNCTION(name, ...) positions_of(Function::name),
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
    };
  }();
  return table[static_cast<std::size_t>(function)][position];
}

}  // namespace dsl::detail
