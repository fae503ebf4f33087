// Elementwise functions, whose formulas and gradients are in functions.def; casts and dropout.
#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

Shape broadcast_shape(const OperandCheck& check) {
  Shape result;
  for (const Signature& operand : check.operands) {
    const Shape& shape = operand.shape;
    result = {check.fit(result.batch, shape.batch, "batch sizes"),
              check.fit(result.rows, shape.rows, "row counts"),
              check.fit(result.cols, shape.cols, "column counts")};
  }
  for (const Signature& operand : check.operands) {
    if (is_sparse(operand.kind) &&
        (operand.shape.rows != result.rows || operand.shape.cols != result.cols))
      check.misfit("a sparse operand does not broadcast");
  }
  return result;
}

bool map_is_well_formed(const Graph& graph, const Node& node) {
  return std::ssize(node.operands) == info_of(node.operation.function).operands &&
         std::ranges::all_of(node.operands, [&](NodeId id) {
           return broadcasts_to(graph[id].shape, node.shape) &&
                  (graph[id].pattern == node.pattern || graph[id].scalar());
         });
}

Pulled map_gradient(const Pullback& at) {
  const std::optional<CotangentTerm> term = pulled_through_map(at.graph, at.id, at.g, at.position);
  if (!term) return {};
  return term->moved(at.graph,
                     [&](NodeId g) { return summed_for(at.graph, at.node, at.operand(), g); });
}

template <class NodeType>
Text spell_map(const Spelling<NodeType>& of) {
  switch (of.node.operation.function) {
    case Function::add: return of.infix("+", Text::additive);
    case Function::subtract: return of.infix("-", Text::additive);
    case Function::divide: return of.infix("/", Text::multiplicative);
    case Function::less: return of.infix("<", Text::comparison);
    case Function::less_equal: return of.infix("<=", Text::comparison);
    case Function::greater: return of.infix(">", Text::comparison);
    case Function::greater_equal: return of.infix(">=", Text::comparison);
    case Function::negate: return {"-" + of.operands[0].within(Text::postfix), Text::prefix};
    case Function::multiply: {
      const bool scales =
          of.graph.operand(of.node, 0).scalar() || of.graph.operand(of.node, 1).scalar();
      return scales ? of.infix("*", Text::multiplicative) : of.call("hadamard", of.arguments());
    }
    default: return of.call_with();
  }
}

/// A constant stays one, so that a reach of everywhere is still known for that.
Pulled cast_gradient(const Pullback& at) {
  return at.moved([&](NodeId g) {
    const Node& term = at.graph[g];
    if (term.op() != Op::constant) return converted(at.graph, g, at.operand().dtype);
    return constant(at.graph, at.operand().dtype, constant_value(term), term.shape, term.pattern);
  });
}

template <class NodeType>
Text spell_cast(const Spelling<NodeType>& of) {
  if (of.graph.operand(of.node).op() == decltype(of.node.op())::number) return of.operands[0];
  return of.member(fmt::format(".cast<{}>()", name_of(of.node.dtype)));
}

/// Its operands are the values, a key and the probability.
NodeId desugar_dropout(const Desugaring& it) {
  const WrittenNode& node = it.node;
  const NodeId noise = it.graph.add(
      {{Op::noise, row_major(node.shape)}, node.dtype, node.shape, no_pattern, {it.operands[1]}});
  return elementwise(it.graph, Function::drop, {it.a(), noise, it.operands[2]}, node.shape,
                     node.pattern);
}

double flop_for_each_result(const Costing& of) { return of.result.size(); }

}  // namespace

constinit const WrittenDefinition written::map{
    .operands = {1, 3},
    .footprint = Footprint::elementwise,
    .check_kinds =
        [](const OperandCheck& check) {
          const int count = info_of(check.operation.function).operands;
          check.needs(std::ssize(check.operands) == count,
                      std::array{"one operand", "two operands", "three operands"}[count - 1]);
        },
    .shape = broadcast_shape,
    .desugar =
        [](const Desugaring& it) {
          return elementwise(it.graph, it.node.operation.function, it.operands, it.node.shape,
                             it.node.pattern);
        },
    .pattern =
        [](const PatternInference& of) {
          return elementwise_pattern(of.patterns, of.node.operation.function, of.first, of.last);
        },
    .passes_gradient = [](const WrittenOperation& operation, std::size_t position,
                          std::size_t) { return has_gradient(operation.function, position); },
    .spelling = spell_map,
};

constinit const Definition core::map{
    .operands = {1, 3},
    .is_well_formed = map_is_well_formed,
    .flops =
        [](const Costing& of) {
          return of.result.size() * info_of(of.node.operation.function).cost;
        },
    .pullback = map_gradient,
    .name =
        [](const Operation& operation) { return std::string(info_of(operation.function).name); },
    .spelling = spell_map,
};

constinit const WrittenDefinition written::cast{
    .operands = 1,
    .footprint = Footprint::copy,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(check.get<DType>() < DType::i32, "a floating-point type");
        },
    .shape = shape_of_first,
    .desugar = [](const Desugaring& it) { return converted(it.graph, it.a(), it.node.dtype); },
    .spelling = spell_cast,
};

constinit const Definition core::cast{
    .operands = 1,
    .is_well_formed = is_like_operand,
    .flops = no_flops,
    .pullback = cast_gradient,
    .mixes_types = true,
    .spelling = spell_cast,
};

constinit const WrittenDefinition written::dropout{
    .operands = 3,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(check.kind(1) == Kind::scalar && check.kind(2) == Kind::scalar,
                      "a random key and a probability");
        },
    .shape = shape_of_first,
    .desugar = desugar_dropout,
    .argument = WrittenDefinition::Argument{1, WrittenOp::random_key},
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.call("dropout",
                         {of.operands[0].text, of.operands[2].text, of.operands[1].text});
        },
};

constinit const Definition core::noise{
    .operands = 1,
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return graph.operand(node).op() == Op::random_key; },
    .flops = flop_for_each_result,
    .pullback = no_gradient,
    .nature = Nature::generator,
};

constinit const Definition core::band{
    .operands = 0,
    .is_well_formed = [](const Graph&, const Node&) { return true; },
    .flops = flop_for_each_result,
    .pullback = no_gradient,
    .nature = Nature::generator,
};

}  // namespace dsl::detail
