#include "planner/rules/product_parts.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "graph/ops/definition.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// Parts are computed apart while they cover a node at most this many times.
constexpr double most_coverage = 2;

/// A block of a node, which may then be transposed.
struct Window {
  Extent row = 0, col = 0, rows = 0, cols = 0;
  bool flipped = false;

  static Window all_of(const WrittenNode& node) { return {0, 0, node.shape.rows, node.shape.cols}; }
  double area() const { return rows.bound() * cols.bound(); }
  auto operator<=>(const Window&) const = default;
};

/// Whether a window of its result needs only windows of its operands.
bool is_separable(WrittenOp op) {
  return footprint_of(op) != Footprint::any && footprint_of(op) != Footprint::diagonal;
}

/// Whether the node reads its operand at some positions only, to which rules can confine it.
bool selects_from(const WrittenGraph& graph, const WrittenNode& node, std::size_t position) {
  const bool by_pattern = node.op() == WrittenOp::dot || node.is(Function::multiply);
  return by_pattern
             ? graph.operand(node, 1 - position).sparse()
             : position == 0 && (node.op() == WrittenOp::mask || node.op() == WrittenOp::diagonal);
}

class ProductParts {
 public:
  ProductParts(WrittenGraph& graph, PatternTable& patterns)
      : graph_(graph),
        patterns_(patterns),
        windows_(graph.size()),
        whole_(graph.size()),
        split_(graph.size()),
        has_product_(graph.size()) {}

  std::vector<NodeId> run(std::span<const NodeId> outputs) {
    const std::vector<NodeId> nodes = graph_.reachable(outputs);
    for (const NodeId id : nodes) has_product_[id] = has_product(graph_[id]);
    for (const NodeId id : outputs) demand(id, Window::all_of(graph_[id]), true);
    for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) demand_operands(*id);
    for (const NodeId id : nodes) {
      const Window all = Window::all_of(graph_[id]);
      for (auto& [window, result] : windows_[id])
        result = split_[id] ? computed(id, window) : taken_from(computed(id, all), window);
    }
    std::vector<NodeId> result;
    for (const NodeId id : outputs) result.push_back(windows_[id].at(Window::all_of(graph_[id])));
    return result;
  }

 private:
  void demand(NodeId id, const Window& window, bool whole) {
    windows_[id][window];
    if (whole) whole_[id] = true;
  }

  /// Whether it is a sparse product, or elementwise work on one.
  bool has_product(const WrittenNode& node) const {
    if (node.sparse()) return patterns_.stats(node.pattern).has_product;
    return node.op() != WrittenOp::product && std::ranges::any_of(node.operands, [&](NodeId id) {
             return has_product_[id] && is_separable(node.op());
           });
  }

  bool is_worth_splitting(NodeId id) const {
    const WrittenNode& node = graph_[id];
    if (!has_product_[id] || !is_separable(node.op())) return false;
    if (node.op() == WrittenOp::block) return true;
    double area = 0;
    for (const auto& [window, result] : windows_[id]) area += window.area();
    return !whole_[id] && area <= most_coverage * Window::all_of(node).area();
  }

  void demand_operands(NodeId id) {
    const WrittenNode& node = graph_[id];
    split_[id] = is_worth_splitting(id);
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      if (!split_[id]) {
        const bool pointwise = footprint_of(node.op()) == Footprint::elementwise;
        demand(operand, Window::all_of(graph_[operand]),
               (whole_[id] || !pointwise) && !selects_from(graph_, node, position));
        continue;
      }
      for (const auto& [window, result] : windows_[id])
        demand(operand, window_of_operand(node, window, position), false);
    }
  }

  Window window_of_operand(const WrittenNode& node, Window window, std::size_t position) const {
    const auto& [row, col, rows, cols, flipped] = window;
    const Extents& shape = graph_.operand(node, position).shape;
    const auto spanning = [&](bool all_rows, bool all_cols) {
      if (all_rows) window.row = 0, window.rows = shape.rows;
      if (all_cols) window.col = 0, window.cols = shape.cols;
      return window;
    };
    switch (footprint_of(node.op())) {
      case Footprint::transposed: return {col, row, cols, rows, !flipped};
      case Footprint::shifted:
        return {row + node.corner.rows, col + node.corner.cols, rows, cols, flipped};
      case Footprint::row_and_column: return spanning(position == 1, position == 0);
      case Footprint::copy:
      case Footprint::elementwise:
      case Footprint::selection:
        return spanning(shape.rows != node.shape.rows, shape.cols != node.shape.cols);
      case Footprint::diagonal:
      case Footprint::any: break;
    }
    return spanning(true, true);
  }

  NodeId written(const WrittenOperation& operation, const WrittenNode& like, const Extents& shape,
                 const NodeList& operands, const Extents& corner = {0, 0, 0}) {
    return graph_.add_inferring(
        patterns_, {operation, like.dtype, shape, no_pattern, operands, corner}, like.sparse());
  }

  NodeId taken_from(NodeId id, const Window& window) {
    const WrittenNode& node = graph_[id];
    const Extents shape{node.shape.batch, window.rows, window.cols};
    if (shape != node.shape) {
      id = written({WrittenOp::block, attr::Block{}}, node, shape, {id},
                   {0, window.row, window.col});
    }
    if (!window.flipped || node.scalar()) return id;
    return written({WrittenOp::transpose}, node, {shape.batch, shape.cols, shape.rows}, {id});
  }

  /// The window, from those of the operands.
  NodeId computed(NodeId id, const Window& window) {
    const WrittenNode& node = graph_[id];
    if (node.operands.empty()) return id;
    NodeList operands = node.operands;
    for (std::size_t position = 0; position < operands.size(); ++position) {
      NodeId& operand = operands[position];
      operand = windows_[operand].at(split_[id] ? window_of_operand(node, window, position)
                                                : Window::all_of(graph_[operand]));
    }
    const Footprint footprint = footprint_of(node.op());
    if (split_[id] && (footprint == Footprint::shifted || footprint == Footprint::transposed))
      return operands[0];

    WrittenOperation operation = node.operation;
    Extents shape{node.shape.batch, window.rows, window.cols};
    if (window.flipped) std::swap(shape.rows, shape.cols);
    if (footprint == Footprint::row_and_column && window.flipped)
      std::swap(operands[0], operands[1]);
    if (split_[id] && (node.op() == WrittenOp::tril || node.op() == WrittenOp::triu)) {
      const Extent written_diagonal = node.get<attr::Diagonal>().index;
      const Index diagonal =
          std::clamp(written_diagonal, -node.shape.rows, node.shape.cols) + window.row - window.col;
      const WrittenOp mirrored = node.op() == WrittenOp::tril ? WrittenOp::triu : WrittenOp::tril;
      operation = {window.flipped ? mirrored : node.op(),
                   attr::Diagonal{window.flipped ? -diagonal : diagonal}};
    }
    return written(operation, node, shape, operands, node.corner);
  }

  WrittenGraph& graph_;
  PatternTable& patterns_;
  std::vector<std::map<Window, NodeId>>
      windows_;              ///< that are needed of each node, and their nodes
  std::vector<bool> whole_;  ///< whether something needs all its values
  std::vector<bool> split_;  ///< whether each window is computed apart
  std::vector<bool> has_product_;
};

}  // namespace

std::vector<NodeId> take_parts_of_factors(WrittenGraph& graph, PatternTable& patterns,
                                          std::span<const NodeId> outputs) {
  const bool has_product =
      patterns.size() > 0 && std::ranges::any_of(graph.reachable(outputs), [&](NodeId id) {
        return graph[id].op() == WrittenOp::product && graph[id].sparse();
      });
  return has_product ? ProductParts(graph, patterns).run(outputs)
                     : std::vector(outputs.begin(), outputs.end());
}

const Rule rules::take_part_of_factors{
    "take-part-of-factors",
    "a block or transpose of a sparse product is the product of its factors'", exact, nullptr};

}  // namespace dsl::detail
