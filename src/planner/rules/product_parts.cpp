// Moving blocks and transposes of a sparse product onto its factors.
//
// A pattern is a formula that no later rule can change, and that of a block names the whole. So
// this works on the expression as written, before gradients are taken, and infers patterns anew.
#include <algorithm>
#include <array>
#include <map>

#include "graph/build.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// Parts are computed apart while they cover a node at most this many times.
constexpr double most_coverage = 2;

/// A block of a node, which may then be transposed.
struct Window {
  Index row = 0, col = 0, rows = 0, cols = 0;
  bool flipped = false;

  static Window all_of(const Node& node) { return {0, 0, node.shape.rows, node.shape.cols}; }
  double area() const { return static_cast<double>(rows) * static_cast<double>(cols); }
  auto operator<=>(const Window&) const = default;
};

/// Whether a window of its result needs only windows of its operands.
bool is_separable(Op op) {
  constexpr std::array separable = {Op::block, Op::transpose, Op::map,    Op::cast,
                                    Op::dense, Op::product,   Op::mask,   Op::mask_out,
                                    Op::tril,  Op::triu,      Op::detach, Op::as_written};
  return std::ranges::count(separable, op) > 0;
}

/// Whether the node reads its operand at some positions only, to which rules can confine it.
bool selects_from(const Graph& graph, const Node& node, std::size_t position) {
  const bool by_pattern = node.op() == Op::dot || node.is(Function::multiply);
  return by_pattern ? graph.operand(node, 1 - position).sparse()
                    : position == 0 && (node.op() == Op::mask || node.op() == Op::diagonal);
}

class ProductParts {
 public:
  explicit ProductParts(Graph& graph)
      : graph_(graph),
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
  bool has_product(const Node& node) const {
    if (node.sparse()) return graph_.patterns.stats(node.pattern).has_product;
    return node.op() != Op::product && std::ranges::any_of(node.operands, [&](NodeId id) {
             return has_product_[id] && is_separable(node.op());
           });
  }

  bool is_worth_splitting(NodeId id) const {
    const Node& node = graph_[id];
    if (!has_product_[id] || !is_separable(node.op())) return false;
    if (node.op() == Op::block) return true;
    double area = 0;
    for (const auto& [window, result] : windows_[id]) area += window.area();
    return !whole_[id] && area <= most_coverage * Window::all_of(node).area();
  }

  void demand_operands(NodeId id) {
    const Node& node = graph_[id];
    split_[id] = is_worth_splitting(id);
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      if (!split_[id]) {
        const bool pointwise = node.op() == Op::map || node.op() == Op::dense;
        demand(operand, Window::all_of(graph_[operand]),
               (whole_[id] || !pointwise) && !selects_from(graph_, node, position));
        continue;
      }
      for (const auto& [window, result] : windows_[id])
        demand(operand, window_of_operand(node, window, position), false);
    }
  }

  Window window_of_operand(const Node& node, Window window, std::size_t position) const {
    const auto& [row, col, rows, cols, flipped] = window;
    if (node.op() == Op::transpose) return {col, row, cols, rows, !flipped};
    if (node.op() == Op::block) {
      const auto& first = node.operation.arguments;
      return {row + first[0], col + first[1], rows, cols, flipped};
    }
    const Shape& shape = graph_.operand(node, position).shape;
    const bool multiplies = node.op() == Op::product;
    const bool all_rows = multiplies ? position == 1 : shape.rows != node.shape.rows;
    const bool all_cols = multiplies ? position == 0 : shape.cols != node.shape.cols;
    return {all_rows ? 0 : row, all_cols ? 0 : col, all_rows ? shape.rows : rows,
            all_cols ? shape.cols : cols, flipped};
  }

  NodeId written(const Operation& operation, const Node& like, const Shape& shape,
                 const NodeList& operands) {
    return graph_.add_written(
        operation, {like.dtype, like.sparse() ? Kind::sparse : Kind::matrix, shape}, operands);
  }

  NodeId taken_from(NodeId id, const Window& window) {
    const Node& node = graph_[id];
    const Shape shape{node.shape.batch, window.rows, window.cols};
    if (shape != node.shape) {
      id = written({Op::block, Function::copy, {window.row, window.col, window.rows, window.cols}},
                   node, shape, {id});
    }
    if (!window.flipped || node.scalar()) return id;
    return written({Op::transpose}, node, {shape.batch, shape.cols, shape.rows}, {id});
  }

  /// The window, from those of the operands.
  NodeId computed(NodeId id, const Window& window) {
    const Node& node = graph_[id];
    if (node.operands.empty()) return id;
    NodeList operands = node.operands;
    for (std::size_t position = 0; position < operands.size(); ++position) {
      NodeId& operand = operands[position];
      operand = windows_[operand].at(split_[id] ? window_of_operand(node, window, position)
                                                : Window::all_of(graph_[operand]));
    }
    if (split_[id] && (node.op() == Op::block || node.op() == Op::transpose)) return operands[0];

    Operation operation = node.operation;
    Shape shape{node.shape.batch, window.rows, window.cols};
    if (window.flipped) std::swap(shape.rows, shape.cols);
    if (node.op() == Op::product && window.flipped) std::swap(operands[0], operands[1]);
    if (split_[id] && (node.op() == Op::tril || node.op() == Op::triu)) {
      Index& diagonal = operation.arguments[0];
      diagonal = std::clamp(diagonal, -node.shape.rows, node.shape.cols) + window.row - window.col;
      if (window.flipped) {
        operation = {node.op() == Op::tril ? Op::triu : Op::tril, Function::copy, {-diagonal}};
      }
    }
    return written(operation, node, shape, operands);
  }

  Graph& graph_;
  std::vector<std::map<Window, NodeId>>
      windows_;              ///< that are needed of each node, and their nodes
  std::vector<bool> whole_;  ///< whether something needs all its values
  std::vector<bool> split_;  ///< whether each window is computed apart
  std::vector<bool> has_product_;
};

std::vector<NodeId> take_parts_of_factors(Graph& graph, std::span<const NodeId> outputs) {
  const bool has_product =
      graph.patterns.size() > 0 && std::ranges::any_of(graph.reachable(outputs), [&](NodeId id) {
        return graph[id].op() == Op::product && graph[id].sparse();
      });
  return has_product ? ProductParts(graph).run(outputs)
                     : std::vector(outputs.begin(), outputs.end());
}

}  // namespace

const Rule rules::take_part_of_factors{
    "take-part-of-factors",
    "a block or transpose of a sparse product is the product of its factors'", exact, nullptr,
    take_parts_of_factors};

}  // namespace dsl::detail
