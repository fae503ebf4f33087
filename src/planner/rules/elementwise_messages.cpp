// Writing work on messages in forms that fuse, where it would otherwise have them stored or read
// again: views and stacks of columns, thin products, and column sums.
#include <map>

#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/messages.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// A product with up to this many columns, or terms in each sum, is written out.
constexpr Index most_unrolled = 8;
/// How many elementwise operations a view is moved beneath.
constexpr int deepest_view = 16;

/// Takes views of what messages are gathered from, in place of views of the messages.
class ViewMover {
 public:
  ViewMover(Graph& graph, std::span<const NodeId> outputs)
      : graph_(graph), messages_(messages_among(graph, outputs)) {}

  std::vector<NodeId> run(std::span<const NodeId> outputs) {
    return transformed(graph_, outputs, [&](const Node& node, NodeId old) {
      if (node.op() == Op::scatter && graph_.operand(node, 1).op() == Op::concat_cols)
        return scattered_by_heads(node);
      if (node.op() == Op::scatter && is_hstack(graph_.operand(node, 1)))
        return scattered_by_parts(node);
      const bool reads_message = !node.operands.empty() && messages_[graph_[old].operands[0]];
      if (node.op() == Op::split_cols && (reads_message || messages_[old]))
        return in_heads(node.operands[0], node.shape.batch, deepest_view);
      if (!reads_message) return graph_.add(node);
      const std::optional<Box> box = part_taken(graph_, node);
      if (box && box->shape.rows == graph_.operand(node).shape.rows)
        return part_of(node.operands[0], *box, deepest_view);
      return graph_.add(node);
    });
  }

 private:
  static bool passes_views(const Node& node) {
    return node.op() == Op::gather || is_dense_pointwise(node);
  }

  bool is_of_few_features(const Node& node) const {
    return node.op() == Op::product && !graph_.operand(node).sparse() &&
           !graph_.operand(node, 1).sparse() && !node.sparse() &&
           graph_.operand(node).shape.cols <= most_unrolled;
  }

  NodeId in_heads(NodeId id, Extent heads, int depth) {
    Node node = graph_[id];
    if (node.shape.cols == 1) return id;
    if (const auto known = heads_.find({id, {heads}}); known != heads_.end()) return known->second;
    node.shape = {heads, node.shape.rows, node.shape.cols / heads};
    if (is_of_few_features(graph_[id])) {
      node.operands[1] = in_heads(node.operands[1], heads, 0);
      return graph_.add(node);
    }
    if (depth == 0 || !passes_views(graph_[id]))
      return view_of(graph_, {Op::split_cols}, id, node.shape);
    for (NodeId& operand : node.operands) {
      if (!graph_[operand].sparse()) operand = in_heads(operand, heads, depth - 1);
    }
    return heads_[{id, {heads}}] = graph_.add(node);
  }

  /// The box has all the rows.
  NodeId part_of(NodeId id, Box box, int depth) {
    Node node = graph_[id];
    box.shape.rows = node.shape.rows;
    box = box.in_broadcast(node.shape);
    if (box.shape == node.shape) return id;
    if (const auto known = parts_.find({id, box}); known != parts_.end()) return known->second;
    if (depth == 0 || !passes_views(node)) return cut(graph_, id, box);
    for (NodeId& operand : node.operands) {
      if (!graph_[operand].sparse()) operand = part_of(operand, box, depth - 1);
    }
    node.shape = box.shape;
    return parts_[{id, box}] = graph_.add(node);
  }

  static bool is_hstack(const Node& node) {
    return node.op() == Op::stack && node.get<attr::Stacking>().side_by_side;
  }

  NodeId scattered_by_parts(const Node& scatter) {
    Node stack = graph_.operand(scatter, 1);
    for (NodeId& part : stack.operands)
      part = combined_rows(graph_, part, graph_.operand(scatter).pattern, scatter.get<Monoid>());
    stack.shape = scatter.shape;
    return graph_.add(stack);
  }

  NodeId scattered_by_heads(const Node& scatter) {
    const NodeId heads = combined_rows(graph_, graph_.operand(scatter, 1).operands[0],
                                       graph_.operand(scatter).pattern, scatter.get<Monoid>());
    return graph_.add({{Op::concat_cols}, scatter.dtype, scatter.shape, no_pattern, {heads}});
  }

  Graph& graph_;
  std::vector<bool> messages_;
  std::map<std::pair<NodeId, KeyExtent>, NodeId> heads_;
  std::map<std::pair<NodeId, Box>, NodeId> parts_;
};

class ProductUnroller {
 public:
  ProductUnroller(Graph& graph, std::span<const NodeId> outputs)
      : graph_(graph), messages_(messages_among(graph, outputs)) {}

  std::vector<NodeId> run(std::span<const NodeId> outputs) {
    return transformed(graph_, outputs, [&](const Node& node, NodeId old) {
      const bool reads_message = !node.operands.empty() && messages_[graph_[old].operands[0]];
      if (node.op() == Op::product && (reads_message || messages_[old])) {
        if (const Rewritten unrolled = written_out(node, reads_message)) return *unrolled;
      }
      return graph_.add(node);
    });
  }

 private:
  Rewritten written_out(const Node& product, bool reads_message) {
    const NodeId a = product.operands[0], b = product.operands[1];
    const Extent inner = graph_[a].shape.cols, cols = product.shape.cols;
    if (product.sparse() || graph_[a].sparse() || graph_[b].sparse()) return {};
    if (inner <= most_unrolled && inner <= cols) return sum_of_outer_products(a, b);
    if (!reads_message || cols > most_unrolled) return {};
    NodeList columns;
    for (Index j = 0; j < cols; ++j) {
      const NodeId terms =
          elementwise(graph_, Function::multiply, {a, transposed(graph_, column(b, j))});
      columns.push_back(reduced(graph_, reductions::row_sum, terms));
    }
    if (columns.size() == 1) return columns[0];
    return graph_.add(
        {{Op::stack, attr::Stacking{true}}, product.dtype, product.shape, no_pattern, columns});
  }

  NodeId sum_of_outer_products(NodeId a, NodeId b) {
    NodeId sum = 0;
    for (Index k = 0; k < graph_[a].shape.cols; ++k) {
      const NodeId term = elementwise(graph_, Function::multiply, {column(a, k), row(b, k)});
      sum = k == 0 ? term : elementwise(graph_, Function::add, {sum, term});
    }
    return sum;
  }

  NodeId column(NodeId id, Index j) {
    const Extents& shape = graph_[id].shape;
    return cut(graph_, id, {{0, 0, j}, {shape.batch, shape.rows, 1}});
  }

  NodeId row(NodeId id, Index i) {
    const Extents& shape = graph_[id].shape;
    return cut(graph_, id, {{0, i, 0}, {shape.batch, 1, shape.cols}});
  }

  Graph& graph_;
  std::vector<bool> messages_;
};

/// For each number of edges, the pattern of the first scatter of wide messages by a list.
std::map<KeyExtent, PatternId> first_scatters(const Graph& graph, std::span<const NodeId> outputs) {
  constexpr double least_edges_for_each_row = 4;
  std::map<KeyExtent, PatternId> sources;
  for (const NodeId id : graph.reachable(outputs)) {
    const Node& node = graph[id];
    if (node.shape.cols == 1 || list_of_scatter(graph, node) == no_pattern) continue;
    const Extent edges = graph.operand(node, 1).shape.rows;
    if (least_edges_for_each_row * node.shape.rows.bound() <= edges.bound())
      sources.try_emplace({edges}, graph.operand(node).pattern);
  }
  return sources;
}

/// Sums the columns of a message through the first scatter's list, whose sweep can then take it on.
std::vector<NodeId> with_sums_scattered(Graph& graph, std::span<const NodeId> outputs) {
  const std::vector<bool> messages = messages_among(graph, outputs);
  const std::map<KeyExtent, PatternId> sources = first_scatters(graph, outputs);
  return transformed(graph, outputs, [&](const Node& node, NodeId old) {
    if (!node.is(reductions::col_sum) || node.pinned() || node.shape.cols == 1 ||
        !messages[graph[old].operands[0]])
      return graph.add(node);
    const auto found = sources.find({graph.operand(node).shape.rows});
    if (found == sources.end()) return graph.add(node);
    return reduced(graph, reductions::col_sum,
                   combined_rows(graph, node.operands[0], found->second));
  });
}

std::vector<NodeId> make_messages_elementwise(Rewriter& rewriter, std::span<const NodeId> outputs) {
  Graph& graph = rewriter.graph;
  const auto has_list = [&](NodeId id) { return combines_listed_rows(graph[id]); };
  if (std::ranges::none_of(graph.reachable(outputs), has_list))
    return {outputs.begin(), outputs.end()};
  std::vector<NodeId> moved = ViewMover(graph, outputs).run(outputs);
  // What the views were joined with shows as a message only now, and may be a view too.
  if (!std::ranges::equal(moved, outputs)) moved = ViewMover(graph, moved).run(moved);
  return with_sums_scattered(graph, ProductUnroller(graph, moved).run(moved));
}

}  // namespace

const Rule rules::elementwise_messages{
    "elementwise-messages", "thin products and heads between a gather and a scatter fuse with them",
    exact, nullptr, make_messages_elementwise};

}  // namespace dsl::detail
