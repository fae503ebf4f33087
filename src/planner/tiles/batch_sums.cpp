#include "planner/tiles/batch_sums.hpp"

#include <algorithm>
#include <set>

#include "graph/build.hpp"
#include "planner/cost.hpp"
#include "planner/tiles/streaming.hpp"

namespace dsl::detail {
namespace {

/// The members of a batch, side by side.
NodeId joined_members(Graph& graph, NodeId id) {
  const Extents& shape = graph[id].shape;
  return graph.add({{Op::concat_cols},
                    graph[id].dtype,
                    {1, shape.rows, shape.batch * shape.cols},
                    no_pattern,
                    {id}});
}

class BatchSumMover {
 public:
  BatchSumMover(Graph& graph, const Streaming& streaming) : graph_(graph), streaming_(streaming) {}

  std::vector<NodeId> run(std::span<const NodeId> outputs) {
    std::vector<NodeId> moved = transformed(graph_, outputs, [&](const Node& node, NodeId old) {
      if (!node.reduces(Axis::batch) || !streaming_.drained[old]) return past(node);
      if (matrix_size(graph_, node.operands[0]).size() < most_stored_for_speed)
        return graph_.add(node);
      if (const std::optional<NodeId> one = as_one_product(node)) return *one;
      return *large_.insert(graph_.add(node)).first;
    });
    if (std::ranges::any_of(graph_.reachable(moved),
                            [&](NodeId id) { return large_.contains(id); }))
      moved.assign(outputs.begin(), outputs.end());
    return moved;
  }

 private:
  std::optional<NodeId> as_one_product(const Node& sum) const {
    Node all = graph_.operand(sum);
    const auto is_batch = [&](NodeId id) {
      return graph_[id].shape.batch == all.shape.batch && !graph_[id].sparse();
    };
    if (all.op() != Op::product || !std::ranges::all_of(all.operands, is_batch)) return {};
    const NodeId left = joined_members(graph_, all.operands[0]),
                 right = joined_members(graph_, flipped(graph_, all.operands[1]));
    all.shape = sum.shape;
    return rebuilt(graph_, all, {left, transposed(graph_, right)});
  }

  bool is_linear(const Node& node) const {
    const auto is_sum = [&](NodeId id) { return large_.contains(id); };
    const auto is_term = [&](NodeId id) { return is_sum(id) || is_zero(graph_[id]); };
    const NodeList& of = node.operands;
    const auto sums = std::ranges::count_if(of, is_sum);
    if (sums == 0 || node.shape.batch != 1 || node.pinned()) return false;
    if (node.is(Function::add) || node.is(Function::subtract))
      return std::ranges::all_of(of, is_term);
    if (node.is(Function::where)) return !is_sum(of[0]) && is_term(of[1]) && is_term(of[2]);
    if (node.is(Function::multiply) || node.op() == Op::product) return sums == 1;
    if (node.op() == Op::reduce) return node.get<Reduction>().monoid == Monoid::sum;
    const Op op = node.op();
    return sums == 1 && is_sum(of[0]) &&
           (node.is(Function::negate) || node.is(Function::divide) || node.is(Function::drop) ||
            op == Op::transpose || op == Op::sample || op == Op::realign || op == Op::dense);
  }

  /// The node, with the sums among its operands taken after it.
  NodeId past(const Node& node) {
    if (!is_linear(node)) return graph_.add(node);
    Node each = node;
    for (NodeId& operand : each.operands) {
      if (!large_.contains(operand)) continue;
      operand = graph_[operand].operands[0];
      if (each.shape.batch != 1 && each.shape.batch != graph_[operand].shape.batch)
        return graph_.add(node);
      each.shape.batch = graph_[operand].shape.batch;
    }
    if (node.is_total()) return rebuilt(graph_, node, each.operands);
    const NodeId members = graph_.add(each), sum = reduced(graph_, reductions::batch_sum, members);
    const bool shrinks = node.op() == Op::product || node.op() == Op::reduce ||
                         matrix_size(graph_, members).size() < most_stored_for_speed;
    if (!shrinks) large_.insert(sum);
    return sum;
  }

  Graph& graph_;
  const Streaming& streaming_;
  std::set<NodeId> large_;  ///< the sums that are still to move
};

}  // namespace

std::vector<NodeId> with_batch_sums_last(Graph& graph, std::span<const NodeId> outputs) {
  if (std::ranges::none_of(graph.reachable(outputs),
                           [&](NodeId id) { return graph[id].reduces(Axis::batch); }))
    return {outputs.begin(), outputs.end()};
  const Streaming streaming = find_streaming(graph, outputs, 0, Drains::with_batch_sums);
  return BatchSumMover(graph, streaming).run(outputs);
}

}  // namespace dsl::detail
