// Reshaping, and what is a reshape with its rows gathered by a formula.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

Index multiplied_extent(const OperandCheck& check, Index a, Index b) {
  const Index extent = saturating_product(a, b);
  if (extent == max_index) check.misfit("the result would have an extent of 2^63 or more");
  return extent;
}

Shape new_shape(const OperandCheck& check) {
  const auto& [shape, as_batch] = check.get<attr::Reshaping>();
  const bool is_valid = std::min({shape.batch, shape.rows, shape.cols}) >= 0;
  const Index count = element_count(check.a());
  if (!is_valid || element_count(shape) != count || count == max_index ||
      (as_batch == 0 && shape.batch != 1))
    check.misfit(fmt::format("its elements do not make {}", shape_text(shape, as_batch != 0)));
  return shape;
}

Shape shape_of_sequences(const OperandCheck& check) {
  const auto [sequences, heads] = check.get<attr::Sequences>();
  const Shape& a = check.a();
  if (sequences < 1 || a.rows % sequences != 0)
    check.misfit(fmt::format("{} rows do not split into {} sequences", a.rows, sequences));
  if (heads < 1 || a.cols % heads != 0)
    check.misfit(fmt::format("{} columns do not split into {} heads", a.cols, heads));
  return {multiplied_extent(check, sequences, heads), a.rows / sequences, a.cols / heads};
}

Shape shape_of_merged_heads(const OperandCheck& check) {
  const Index heads = check.get<attr::Heads>().count;
  const Shape& a = check.a();
  if (heads < 1 || a.batch % heads != 0)
    check.misfit(fmt::format("{} matrices do not make sequences of {} heads", a.batch, heads));
  return {1, multiplied_extent(check, a.batch / heads, a.rows),
          multiplied_extent(check, heads, a.cols)};
}

/// Takes the operand as rows of `width`, in groups of `down` x `across`, and transposes each group.
NodeId with_groups_transposed(const Desugaring& it, Extent down, Extent across, Extent width) {
  Graph& graph = it.graph;
  NodeId rows = it.a();
  if (down != 1 && across != 1) {
    const Extents& shape = it.node.shape;
    const Extent count = shape.batch * shape.rows * (shape.cols / width);
    rows = gathered(graph, with_shape(graph, rows, {1, count, width}),
                    graph.patterns.interleaved_list(count, down, across));
  }
  return with_shape(graph, rows, it.node.shape);
}

NodeId desugar_split_heads(const Desugaring& it) {
  const Extents& shape = it.node.shape;
  const Index heads = it.node.get<attr::Sequences>().heads;
  if (shape.batch == heads) return view_of(it.graph, {Op::split_cols}, it.a(), shape);
  return with_groups_transposed(it, shape.rows, heads, shape.cols);
}

NodeId desugar_merge_heads(const Desugaring& it) {
  const Extents& shape = it.graph[it.a()].shape;
  const Index heads = it.node.get<attr::Heads>().count;
  if (shape.batch == heads) return it.add({Op::concat_cols});
  return with_groups_transposed(it, heads, shape.rows, shape.cols);
}

NodeId desugar_repeat(const Desugaring& it) {
  Graph& graph = it.graph;
  const Extents& shape = graph[it.a()].shape;
  if (shape == it.node.shape) return it.a();
  const PatternId list = graph.patterns.repeating_list(it.node.shape.batch, shape.batch,
                                                       it.node.get<attr::Repeats>().count);
  const NodeId members = with_shape(graph, it.a(), {1, shape.batch, shape.rows * shape.cols});
  return with_shape(graph, gathered(graph, members, list), it.node.shape);
}

/// Each factor is spread over the result: the left one's elements repeat, and the right one tiles.
NodeId desugar_kron(const Desugaring& it) {
  Graph& graph = it.graph;
  const Extents& shape = it.node.shape;
  const auto spread = [&](NodeId factor, const Extents& repeats) {
    const Extents& own = graph[factor].shape;
    if (own.cols != 1 && own.cols != shape.cols) {
      factor = gathered_columns(graph, factor,
                                graph.patterns.repeating_list(shape.cols, own.cols, repeats.cols));
    }
    if (own.rows == 1 || own.rows == shape.rows) return factor;
    return gathered(graph, factor,
                    graph.patterns.repeating_list(shape.rows, own.rows, repeats.rows));
  };
  const NodeId b = it.operands[1];
  return elementwise(graph, Function::multiply, {spread(it.a(), graph[b].shape), spread(b, {})});
}

template <class NodeType>
Text spell_reshape(const Spelling<NodeType>& of) {
  const Shape shape = of.node.shape;
  return shape.batch == 1 ? of.call_with(shape.rows, shape.cols)
                          : of.call_with(shape.batch, shape.rows, shape.cols);
}

}  // namespace

constinit const WrittenDefinition written::reshape{
    .operands = 1,
    .check_kinds =
        [](const OperandCheck& check) { check.needs(!is_sparse(check.kind()), "a dense operand"); },
    .shape = new_shape,
    .desugar = [](const Desugaring& it) { return with_shape(it.graph, it.a(), it.node.shape); },
    .spelling = spell_reshape,
};

constinit const Definition core::reshape{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& a = graph.operand(node);
          return !a.sparse() && !node.sparse() &&
                 element_count(a.shape) == element_count(node.shape);
        },
    .flops = no_flops,
    .pullback =
        [](const Pullback& at) {
          return at.moved([&](NodeId g) {
            if (at.graph[g].scalar()) return g;
            return with_shape(at.graph, spread_over(at.graph, at.node, g), at.operand().shape);
          });
        },
    .nature = Nature::arrangement,
    .spelling = spell_reshape,
};

constinit const WrittenDefinition written::split_heads{
    .operands = 1,
    .check_kinds = needs_dense_matrix,
    .shape = shape_of_sequences,
    .desugar = desugar_split_heads,
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          const Index heads = of.node.get<attr::Sequences>().heads;
          return of.call_with(Index(of.node.shape.batch) / heads, heads);
        },
};

constinit const WrittenDefinition written::merge_heads{
    .operands = 1,
    .check_kinds = needs_dense_batch,
    .shape = shape_of_merged_heads,
    .desugar = desugar_merge_heads,
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.call_with(of.node.get<attr::Heads>().count);
        },
};

constinit const WrittenDefinition written::repeat{
    .operands = 1,
    .check_kinds = needs_dense_batch,
    .shape =
        [](const OperandCheck& check) {
          const Index times = check.get<attr::Repeats>().count;
          if (times < 0) check.misfit(fmt::format("it cannot repeat {} times", times));
          return Shape{multiplied_extent(check, check.a().batch, times), check.a().rows,
                       check.a().cols};
        },
    .desugar = desugar_repeat,
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.call_with(of.node.get<attr::Repeats>().count);
        },
};

constinit const WrittenDefinition written::kron{
    .operands = 2,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(!is_sparse(check.kind(0)) && !is_sparse(check.kind(1)),
                      "dense factors; write_kron finds the pattern for sparse ones");
        },
    .shape =
        [](const OperandCheck& check) {
          return Shape{check.batch(), multiplied_extent(check, check.a().rows, check.b().rows),
                       multiplied_extent(check, check.a().cols, check.b().cols)};
        },
    .desugar = desugar_kron,
};

}  // namespace dsl::detail
