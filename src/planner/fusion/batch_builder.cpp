#include "planner/fusion/batch_builder.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "graph/factorizations.hpp"

namespace dsl::detail {
namespace {

class BatchBuilder {
 public:
  BatchBuilder(const Graph& graph, const Fusion& fusion, BufferAssignment& assignment)
      : graph_(graph), fusion_(fusion), assignment_(assignment) {}

  StepPlan build(const Group& group) {
    step_.routine = Routine::batch;
    step_.nodes = group.nodes;
    kernel().dtype = graph_[group.nodes.front()].dtype;
    kernel().batch = group.domain.batch;
    for (const NodeId id : group.nodes) {
      const Node& node = graph_[id];
      const int value = owned_[id] = compute(node, node.shape);
      if (has_codes(node.op()))
        kernel().stores.push_back({value, add_operand(assignment_.codes(id)), true});
      if (!fusion_.stored[id]) continue;
      step_.written.push_back(add_operand(assignment_.destination(id)));
      kernel().stores.push_back({value, step_.written.back()});
    }
    std::ranges::sort(step_.nodes);
    step_.nodes.erase(std::unique(step_.nodes.begin(), step_.nodes.end()), step_.nodes.end());
    return std::move(step_);
  }

 private:
  BatchKernel& kernel() { return step_.small; }

  int add_operand(const Operand& operand) {
    step_.operands.push_back(operand);
    return static_cast<int>(step_.operands.size()) - 1;
  }

  /// On a GPU a thread holds a row, and an LU's last row is no row of its matrix.
  int add(MatrixValue value) {
    if (value.is_lu || value.operation.op == Op::lu_factor) value.rows = value.cols;
    step_.group_size = std::max(step_.group_size,
                                static_cast<int>(std::bit_ceil(static_cast<unsigned>(value.rows))));
    kernel().values.push_back(value);
    return static_cast<int>(kernel().values.size()) - 1;
  }

  /// A map's operands are read at its own shape, to which loads broadcast.
  int compute(const Node& node, const Shape& shape) {
    MatrixValue value{node.operation, shape.rows, shape.cols};
    for (const NodeId id : node.operands)
      value.operands.push_back(read(id, node.op() == Op::map ? shape : graph_[id].shape));
    return add(value);
  }

  int read(NodeId id, const Shape& shape) {
    if (const auto found = owned_.find(id); found != owned_.end() && !fusion_.only_maps[id])
      return found->second;
    const std::tuple key(id, shape.rows, shape.cols);
    if (const auto found = read_.find(key); found != read_.end()) return found->second;
    const Node& node = graph_[id];
    if (fusion_.only_maps[id]) {
      step_.nodes.push_back(id);
      return read_[key] = compute(node, shape);
    }
    return read_[key] = add({{Op::input},
                             shape.rows,
                             shape.cols,
                             {},
                             add_operand(assignment_.of(id)),
                             node.op() == Op::lu_factor});
  }

  const Graph& graph_;
  const Fusion& fusion_;
  BufferAssignment& assignment_;
  StepPlan step_;
  std::map<NodeId, int> owned_;
  std::map<std::tuple<NodeId, Index, Index>, int> read_;
};

}  // namespace

StepPlan build_batch_kernel(const Graph& graph, const Fusion& fusion, const Group& group,
                            BufferAssignment& assignment) {
  return BatchBuilder(graph, fusion, assignment).build(group);
}

}  // namespace dsl::detail
