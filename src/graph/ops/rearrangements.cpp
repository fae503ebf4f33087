// Operations that give the same elements other positions.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

/// Each has its inverse for a gradient, which `undo` adds, given a term that is spread out.
template <class Undo>
Pulled by_inverse(const Pullback& at, const Undo& undo) {
  return at.moved([&](NodeId g) {
    const Node& term = at.graph[g];
    const bool keeps_rows = at.node.op() == Op::split_cols || at.node.op() == Op::concat_cols;
    const bool stays_uniform =
        (term.scalar() && at.node.op() != Op::diagonal) ||
        (keeps_rows && !term.sparse() && term.shape.batch == 1 && term.shape.cols == 1);
    return stays_uniform ? g : undo(spread_over(at.graph, at.node, g));
  });
}

Pulled by_inverse_view(const Pullback& at, Op inverse, PatternId pattern = no_pattern) {
  return by_inverse(
      at, [&](NodeId g) { return view_of(at.graph, {inverse}, g, at.operand().shape, pattern); });
}

Pulled by_inverse_merge(const Pullback& at, Op inverse) {
  return by_inverse(at, [&](NodeId g) {
    return at.graph.add({{inverse}, at.node.dtype, at.operand().shape, no_pattern, {g}});
  });
}

Strides same_strides(const Viewing& view) { return view.strides; }

template <class NodeType>
Text spell_transpose(const Spelling<NodeType>& of) {
  return of.member(".t()");
}

template <class NodeType>
Text spell_values(const Spelling<NodeType>& of) {
  return of.member(".values()");
}

template <class NodeType>
Text spell_with_values(const Spelling<NodeType>& of) {
  return {fmt::format("{}.with_values({})", of.pattern(), of.operands[0].text)};
}

template <class NodeType>
Text spell_unflatten(const Spelling<NodeType>& of) {
  const Shape shape = of.node.shape;
  return of.call_with(shape.rows, shape.cols);
}

template <class NodeType>
Text spell_split_cols(const Spelling<NodeType>& of) {
  return of.call_with(Index(of.node.shape.batch));
}

Shape relabelled_shape(const OperandCheck& check) {
  if (check.get<Kind>() == Kind::scalar && !check.a().single())
    check.misfit("a scalar must be 1x1");
  if (check.get<Kind>() == Kind::vector && check.a().cols != 1)
    check.misfit("a vector must have one column");
  return check.a();
}

NodeId desugar_diagonal(const Desugaring& it) {
  Graph& graph = it.graph;
  const Node& a = graph[it.a()];
  if (a.op() == Op::input && !a.sparse())
    return view_of(graph, {Op::diagonal}, it.a(), it.node.shape);
  // As a mask, the diagonal is pushed down to where its few elements are computed.
  const NodeId masked =
      at_pattern(graph, it.a(), graph.patterns.identity(a.shape.rows, a.shape.cols), a.shape);
  return view_of(graph, {Op::values}, masked, it.node.shape);
}

Shape shape_with_values(const OperandCheck& check) {
  const Index entries = check.get<attr::Entries>().count;
  if (check.a().rows != entries || check.a().cols != 1)
    check.misfit(fmt::format("the pattern needs a column of {} values", entries));
  return {check.batch(), check.b().rows, check.b().cols};
}

NodeId desugar_with_values(const Desugaring& it) {
  const WrittenNode& node = it.node;
  const Extents shape{it.graph[it.a()].shape.batch, node.shape.rows, node.shape.cols};
  return at_pattern(it.graph, view_of(it.graph, {Op::with_values}, it.a(), shape, node.pattern),
                    node.pattern, node.shape);
}

Index merged_extent(const OperandCheck& check, Index outer, Index inner) {
  const Index extent = saturating_product(outer, inner);
  if (extent == max_index) check.misfit("the result would have more than 2^63 columns");
  return extent;
}

Shape unflattened_shape(const OperandCheck& check) {
  const auto [m, n] = check.get<attr::Matrices>();
  if (m < 0 || n < 0 || saturating_product(m, n) != check.a().cols)
    check.misfit(fmt::format("a row of {} does not make a {}x{} matrix", check.a().cols, m, n));
  return {check.a().rows, m, n};
}

Shape shape_of_heads(const OperandCheck& check) {
  const Index heads = check.get<attr::Heads>().count, cols = check.a().cols;
  if (heads < 1 || cols % heads != 0)
    check.misfit(fmt::format("{} columns do not split into {} heads", cols, heads));
  return {heads, check.a().rows, cols / heads};
}

bool is_flattened(const Node& matrix, const Node& batch) {
  const Extents& each = batch.shape;
  return !matrix.sparse() && !batch.sparse() &&
         matrix.shape == Extents{1, each.batch, each.rows * each.cols};
}

bool is_side_by_side(const Node& matrix, const Node& batch) {
  const Extents& each = batch.shape;
  return !matrix.sparse() && !batch.sparse() &&
         matrix.shape == Extents{1, each.rows, each.batch * each.cols};
}

}  // namespace

constinit const WrittenDefinition written::relabel{
    .operands = 1,
    .footprint = Footprint::copy,
    .check_kinds =
        [](const OperandCheck& check) {
          const Kind to = check.get<Kind>();
          check.needs(
              to == check.kind() ? !is_sparse(to) : std::max(to, check.kind()) <= Kind::matrix,
              "a scalar, a vector or a dense matrix");
        },
    .shape = relabelled_shape,
    .desugar = [](const Desugaring& it) { return it.a(); },
    .spelling = [](const Spelling<WrittenNode>& of) { return of.operands[0]; },
};

constinit const WrittenDefinition written::transpose{
    .operands = 1,
    .footprint = Footprint::transposed,
    .nature = Nature::view_if_dense,
    .check_kinds = any_kinds,
    .shape =
        [](const OperandCheck& check) {
          return Shape{check.a().batch, check.a().cols, check.a().rows};
        },
    .desugar = [](const Desugaring& it) { return transposed(it.graph, it.a()); },
    .pattern = [](const PatternInference& of) { return of.patterns.transpose(of.first); },
    .spelling = spell_transpose,
};

constinit const Definition core::transpose{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& a = graph.operand(node);
          return a.sparse() == node.sparse() &&
                 a.shape == Extents{node.shape.batch, node.shape.cols, node.shape.rows};
        },
    .flops = no_flops,
    .pullback =
        [](const Pullback& at) { return at.moved([&](NodeId g) { return flipped(at.graph, g); }); },
    .nature = Nature::view_if_dense,
    .strides =
        [](const Viewing& view) {
          const auto& [offset, batch, row, col] = view.strides;
          return Strides{offset, batch, col, row};
        },
    .spelling = spell_transpose,
};

constinit const WrittenDefinition written::diag{
    .operands = 1,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(check.kind() == Kind::vector || check.kind() == Kind::batch,
                      "a vector, or a batch of columns");
        },
    .shape =
        [](const OperandCheck& check) {
          if (check.a().cols != 1) check.misfit("each member of a batch must be a column");
          return Shape{check.a().batch, check.a().rows, check.a().rows};
        },
    .desugar = desugar_with_values,
    .pattern =
        [](const PatternInference& of) {
          return of.patterns.identity(of.node.shape.rows, of.node.shape.cols);
        },
};

constinit const WrittenDefinition written::diagonal{
    .operands = 1,
    .footprint = Footprint::diagonal,
    .nature = Nature::view,
    .check_kinds =
        [](const OperandCheck& check) { check.needs(check.kind() >= Kind::matrix, "a matrix"); },
    .shape =
        [](const OperandCheck& check) {
          return Shape{check.a().batch, std::min(check.a().rows, check.a().cols), 1};
        },
    .desugar = desugar_diagonal,
};

constinit const Definition core::diagonal{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& a = graph.operand(node);
          return !a.sparse() &&
                 node.shape == Extents{a.shape.batch, std::min(a.shape.rows, a.shape.cols), 1};
        },
    .flops = no_flops,
    .pullback =
        [](const Pullback& at) {
          const Extents& shape = at.operand().shape;
          return by_inverse_view(at, Op::with_values,
                                 at.graph.patterns.identity(shape.rows, shape.cols));
        },
    .nature = Nature::view,
    .strides =
        [](const Viewing& view) {
          const auto& [offset, batch, row, col] = view.strides;
          return Strides{offset, batch, row + col, 1};
        },
};

constinit const WrittenDefinition written::values{
    .operands = 1,
    .nature = Nature::view,
    .check_kinds =
        [](const OperandCheck& check) { check.needs(is_sparse(check.kind()), "a sparse operand"); },
    .shape =
        [](const OperandCheck& check) {
          return Shape{check.a().batch, check.get<attr::Entries>().count, 1};
        },
    .desugar =
        [](const Desugaring& it) { return view_of(it.graph, {Op::values}, it.a(), it.node.shape); },
    .spelling = spell_values,
};

constinit const Definition core::values{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& a = graph.operand(node);
          return a.sparse() && !node.sparse() && node.shape.batch == a.shape.batch &&
                 node.shape.cols == 1;
        },
    .flops = no_flops,
    .pullback =
        [](const Pullback& at) {
          return by_inverse_view(at, Op::with_values, at.operand().pattern);
        },
    .nature = Nature::view,
    .strides = same_strides,
    .spelling = spell_values,
};

constinit const WrittenDefinition written::with_values{
    .operands = 2,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs((check.kind(0) == Kind::vector || check.kind(0) == Kind::batch) &&
                          is_sparse(check.kind(1)),
                      "a vector and a sparse operand");
        },
    .shape = shape_with_values,
    .desugar = desugar_with_values,
    .pattern = [](const PatternInference& of) { return of.last; },
    .passes_gradient = only_from_first,
    .mixes_types = true,
    .spelling = spell_with_values,
};

// Its operand is a column, or a sparse matrix with as many entries.
constinit const Definition core::with_values{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& a = graph.operand(node);
          return node.sparse() && node.shape.batch == a.shape.batch &&
                 (a.sparse() || a.shape.cols == 1);
        },
    .flops = no_flops,
    .pullback =
        [](const Pullback& at) {
          return by_inverse_view(at, at.operand().sparse() ? Op::with_values : Op::values,
                                 at.operand().pattern);
        },
    .nature = Nature::view,
    .strides = same_strides,
    .spelling = spell_with_values,
};

constinit const WrittenDefinition written::flatten{
    .operands = 1,
    .check_kinds = needs_dense_batch,
    .shape =
        [](const OperandCheck& check) {
          return Shape{1, check.a().batch, merged_extent(check, check.a().rows, check.a().cols)};
        },
    .desugar = [](const Desugaring& it) { return it.add({Op::flatten}); },
};

constinit const Definition core::flatten{
    .operands = 1,
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return is_flattened(node, graph.operand(node)); },
    .flops = no_flops,
    .pullback = [](const Pullback& at) { return by_inverse_view(at, Op::unflatten); },
    .nature = Nature::merge,
};

constinit const WrittenDefinition written::unflatten{
    .operands = 1,
    .nature = Nature::view,
    .check_kinds = needs_dense_matrix,
    .shape = unflattened_shape,
    .desugar =
        [](const Desugaring& it) {
          return view_of(it.graph, {Op::unflatten}, it.a(), it.node.shape);
        },
    .spelling = spell_unflatten,
};

constinit const Definition core::unflatten{
    .operands = 1,
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return is_flattened(graph.operand(node), node); },
    .flops = no_flops,
    .pullback = [](const Pullback& at) { return by_inverse_merge(at, Op::flatten); },
    .nature = Nature::view,
    .strides =
        [](const Viewing& view) {
          const Strides& from = view.strides;
          return Strides{from.offset, from.row, view.shape.cols * from.col, from.col};
        },
    .spelling = spell_unflatten,
};

constinit const WrittenDefinition written::concat_cols{
    .operands = 1,
    .check_kinds = needs_dense_batch,
    .shape =
        [](const OperandCheck& check) {
          return Shape{1, check.a().rows, merged_extent(check, check.a().batch, check.a().cols)};
        },
    .desugar = [](const Desugaring& it) { return it.add({Op::concat_cols}); },
};

constinit const Definition core::concat_cols{
    .operands = 1,
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return is_side_by_side(node, graph.operand(node)); },
    .flops = no_flops,
    .pullback = [](const Pullback& at) { return by_inverse_view(at, Op::split_cols); },
    .nature = Nature::merge,
};

constinit const WrittenDefinition written::split_cols{
    .operands = 1,
    .nature = Nature::view,
    .check_kinds = needs_dense_matrix,
    .shape = shape_of_heads,
    .desugar =
        [](const Desugaring& it) {
          return view_of(it.graph, {Op::split_cols}, it.a(), it.node.shape);
        },
    .spelling = spell_split_cols,
};

constinit const Definition core::split_cols{
    .operands = 1,
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return is_side_by_side(graph.operand(node), node); },
    .flops = no_flops,
    .pullback = [](const Pullback& at) { return by_inverse_merge(at, Op::concat_cols); },
    .nature = Nature::view,
    .strides =
        [](const Viewing& view) {
          const Strides& from = view.strides;
          return Strides{from.offset, view.shape.cols * from.col, from.row, from.col};
        },
    .spelling = spell_split_cols,
};

}  // namespace dsl::detail
