// Blocks and batch members: taking them, and putting them back.
#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

Shape block_shape(const OperandCheck& check) {
  const auto [i, j, m, n] = check.get<attr::Block>();
  if (m < 0 || n < 0) check.misfit(fmt::format("the part's shape {}x{} is negative", m, n));
  if (i < 0 || j < 0 || i > check.a().rows - m || j > check.a().cols - n)
    check.out_of_range(fmt::format("the {}x{} part at ({}, {}) is out of range", m, n, i, j));
  return {check.a().batch, m, n};
}

NodeId desugar_block(const Desugaring& it) {
  if (it.node.shape == it.graph[it.a()].shape) return it.a();
  const Extents& corner = it.node.corner;
  if (it.node.sparse())
    return it.add({Op::realign, attr::Realignment{false, corner.rows, corner.cols}});
  return view_of(it.graph, {Op::block, attr::Corner{corner}}, it.a(), it.node.shape);
}

template <class NodeType>
Text spell_block_at(const Spelling<NodeType>& of, Index row, Index col) {
  const Shape shape = of.node.shape;
  return of.member(fmt::format(".block({}, {}, {}, {})", row, col, shape.rows, shape.cols));
}

Shape member_shape(const OperandCheck& check) {
  const Index k = check.get<attr::Member>().index;
  if (k < 0 || k >= check.a().batch)
    check.out_of_range(fmt::format("matrix {} is out of range", k));
  return {1, check.a().rows, check.a().cols};
}

Box box_of_part(const Node& node) { return {node.get<attr::Corner>().first, node.shape}; }

bool lies_in_operand(const Graph& graph, const Node& node) {
  const Node& whole = graph.operand(node);
  return node.pattern == whole.pattern && Box::all_of(whole.shape).contains(box_of_part(node));
}

Pulled part_gradient(const Pullback& at) { return gradient_of_part(at, box_of_part(at.node)); }

Strides strides_of_part(const Viewing& view) {
  const auto& [k, i, j] = view.operation.get<attr::Corner>().first;
  const Strides& from = view.strides;
  return {from.at(k, i, j), from.batch, from.row, from.col};
}

constexpr Definition core_part(decltype(Definition::spelling) spelling) {
  return {.operands = 1,
          .is_well_formed = lies_in_operand,
          .flops = no_flops,
          .pullback = part_gradient,
          .nature = Nature::view,
          .strides = strides_of_part,
          .spelling = spelling};
}

Shape pasted_shape(const OperandCheck& check) {
  if (!Box::all_of(check.a()).contains({check.get<Shape>(), check.b()}))
    check.out_of_range("the part does not lie within the whole");
  return check.a();
}

template <class NodeType>
Text spell_paste_at(const Spelling<NodeType>& of, const Shape& first) {
  return first == Shape{0, 0, 0} ? of.call_with()
                                 : of.call_with(first.batch, first.rows, first.cols);
}

}  // namespace

constinit const WrittenDefinition written::block{
    .operands = 1,
    .footprint = Footprint::shifted,
    .nature = Nature::view_if_dense,
    .check_kinds =
        [](const OperandCheck& check) {
          const bool is_segment =
              check.kind() == Kind::vector && check.get<attr::Block>().cols == 1;
          check.needs(check.kind() >= Kind::matrix || is_segment, "a matrix or a batch");
        },
    .shape = block_shape,
    .desugar = desugar_block,
    .pattern =
        [](const PatternInference& of) {
          return of.patterns.block(of.first, of.node.corner.rows, of.node.corner.cols,
                                   of.node.shape.rows, of.node.shape.cols);
        },
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return spell_block_at(of, of.node.corner.rows, of.node.corner.cols);
        },
};

constinit const Definition core::block = core_part([](const Spelling<Node>& of) {
  const Extents& first = of.node.get<attr::Corner>().first;
  return spell_block_at(of, first.rows, first.cols);
});

constinit const WrittenDefinition written::slice{
    .operands = 1,
    .nature = Nature::view,
    .check_kinds =
        [](const OperandCheck& check) { check.needs(is_batch(check.kind()), "a batch"); },
    .shape = member_shape,
    .desugar =
        [](const Desugaring& it) {
          return view_of(it.graph,
                         {Op::slice, attr::Corner{{it.node.get<attr::Member>().index, 0, 0}}},
                         it.a(), it.node.shape, it.node.pattern);
        },
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.member(fmt::format("[{}]", of.node.get<attr::Member>().index));
        },
};

constinit const Definition core::slice = core_part([](const Spelling<Node>& of) {
  return of.member(fmt::format("[{}]", Index(of.node.get<attr::Corner>().first.batch)));
});

constinit const WrittenDefinition written::paste{
    .operands = 2,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(!is_sparse(check.kind(0)) && !is_sparse(check.kind(1)), "dense operands");
          check.needs(check.operation.function == Function::add, "to add its part");
        },
    .shape = pasted_shape,
    .desugar =
        [](const Desugaring& it) {
          return pasted(it.graph, it.node.operation.function, it.a(), it.operands[1],
                        it.node.get<Shape>());
        },
    .spelling =
        [](const Spelling<WrittenNode>& of) { return spell_paste_at(of, of.node.get<Shape>()); },
};

constinit const Definition core::paste{
    .operands = 2,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return is_like_operand(graph, node) &&
                 Box::all_of(node.shape).contains(pasted_box(graph, node));
        },
    .flops = [](const Costing& of) { return of.operands[1].size(); },
    .pullback =
        [](const Pullback& at) {
          if (at.position == 0) return unchanged_gradient(at);
          return at.moved(
              [&](NodeId g) { return cut_broadcast(at.graph, g, pasted_box(at.graph, at.node)); });
        },
    .spelling =
        [](const Spelling<Node>& of) {
          return spell_paste_at(of, of.node.get<attr::Corner>().first);
        },
};

}  // namespace dsl::detail
