// Operations that keep some positions of a matrix, or fill in the others.
#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

NodeId desugar_selection(const Desugaring& it) {
  return at_pattern(it.graph, it.a(), it.node.pattern, it.node.shape);
}

Shape shape_of_both(const OperandCheck& check) { return check.equal_shapes(); }

template <PatternOp Side>
constexpr WrittenDefinition written_triangle() {
  return {
      .operands = 1,
      .footprint = Footprint::selection,
      .check_kinds =
          [](const OperandCheck& check) { check.needs(check.kind() != Kind::scalar, "a matrix"); },
      .shape = shape_of_first,
      .desugar =
          [](const Desugaring& it) {
            if (it.node.sparse()) return desugar_selection(it);
            return dense_triangle(it.graph, Side, it.a(), it.node.get<attr::Diagonal>().index);
          },
      .pattern =
          [](const PatternInference& of) {
            return of.patterns.triangle(Side, of.first, of.node.get<attr::Diagonal>().index);
          },
      .spelling =
          [](const Spelling<WrittenNode>& of) {
            const Index diagonal = of.node.get<attr::Diagonal>().index;
            return diagonal == 0 ? of.call_with() : of.call_with(diagonal);
          },
  };
}

template <class NodeType>
Text spell_dense(const Spelling<NodeType>& of) {
  return of.member(".dense()");
}

Pulled selection_gradient(const Pullback& at) {
  return at.moved([&](NodeId g) { return summed_for(at.graph, at.node, at.operand(), g); });
}

Pulled realign_gradient(const Pullback& at) {
  if (const std::optional<Box> box = part_taken(at.graph, at.node))
    return gradient_of_part(at, *box);
  if (is_repatterning(at.graph, at.node)) return selection_gradient(at);
  // The operand lies within the result.
  const attr::Realignment& shift = at.node.get<attr::Realignment>();
  return at.moved([&](NodeId g) {
    const Extents shape{at.graph[g].shape.batch, at.operand().shape.rows, at.operand().shape.cols};
    return cut_broadcast(at.graph, g, {{0, -shift.row, -shift.col}, shape});
  });
}

Text spell_realign(const Spelling<Node>& of) {
  const bool transposes = of.node.get<attr::Realignment>().transposed &&
                          of.patterns[of.node.pattern].op == PatternOp::transpose;
  return transposes ? of.member(".t()") : as_call_at_pattern(of);
}

}  // namespace

constinit const WrittenDefinition written::tril = written_triangle<PatternOp::tril>();
constinit const WrittenDefinition written::triu = written_triangle<PatternOp::triu>();

constinit const WrittenDefinition written::mask{
    .operands = 2,
    .footprint = Footprint::selection,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(check.kind(0) != Kind::scalar && is_sparse(check.kind(1)),
                      "a matrix and a sparse mask");
        },
    .shape = shape_of_both,
    .desugar = desugar_selection,
    .pattern =
        [](const PatternInference& of) {
          return of.first == no_pattern ? of.last : of.patterns.intersect(of.first, of.last);
        },
    .passes_gradient = only_from_first,
    .mixes_types = true,
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.member(".mask(" + of.operands[1].text + ")");
        },
};

constinit const WrittenDefinition written::mask_out{
    .operands = 2,
    .footprint = Footprint::selection,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(is_sparse(check.kind(0)) && is_sparse(check.kind(1)), "sparse operands");
        },
    .shape = shape_of_both,
    .desugar = desugar_selection,
    .pattern = [](const PatternInference& of) { return of.patterns.subtract(of.first, of.last); },
    .passes_gradient = only_from_first,
    .mixes_types = true,
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.member(".mask(!" + of.operands[1].within(Text::postfix) + ")");
        },
};

constinit const WrittenDefinition written::ones_like{
    .operands = 1,
    .check_kinds = any_kinds,
    .shape = shape_of_first,
    .desugar =
        [](const Desugaring& it) {
          return constant(it.graph, it.node.dtype, 1, it.node.shape, it.node.pattern);
        },
    .passes_gradient = from_none,
};

constinit const WrittenDefinition written::dense{
    .operands = 1,
    .footprint = Footprint::elementwise,
    .check_kinds = any_kinds,
    .shape = shape_of_first,
    .desugar = [](const Desugaring& it) { return densified(it.graph, it.a()); },
    .spelling = spell_dense,
};

constinit const Definition core::dense{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& a = graph.operand(node);
          return !node.sparse() && a.sparse() && a.shape == node.shape;
        },
    .flops = no_flops,
    .pullback = unchanged_gradient,
    .spelling = spell_dense,
};

constinit const Definition core::sample{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& a = graph.operand(node);
          return node.sparse() && !a.sparse() && broadcasts_to(a.shape, node.shape);
        },
    .flops = no_flops,
    .pullback = selection_gradient,
    .spelling = [](const Spelling<Node>& of) { return of.member(".mask(" + of.pattern() + ")"); },
};

constinit const Definition core::realign{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return node.sparse() && graph.operand(node).sparse();
        },
    .flops = no_flops,
    .pullback = realign_gradient,
    .spelling = spell_realign,
};

}  // namespace dsl::detail
