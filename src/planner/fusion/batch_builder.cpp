#include "planner/fusion/batch_builder.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "planner/lowering/kernel_forms.hpp"

namespace dsl::detail {
namespace {

class BatchBuilder {
 public:
  BatchBuilder(const Graph& graph, const Fusion& fusion, BufferAssignment& assignment)
      : graph_(graph), fusion_(fusion), assignment_(assignment) {}

  StepPlan build(const Group& group) {
    step_.kernel = BatchKernel();
    step_.nodes = group.nodes;
    kernel().dtype = graph_[group.nodes.front()].dtype;
    kernel().batch = group.domain.batch;
    for (const NodeId id : group.nodes) {
      const Node& node = graph_[id];
      const int value = owned_[id] = compute(node, node.shape);
      store_further_results(id, value);
      if (!fusion_.stored[id]) continue;
      step_.written.push_back(add_operand(assignment_.destination(id)));
      kernel().stores.push_back({value, step_.written.back()});
    }
    std::ranges::sort(step_.nodes);
    step_.nodes.erase(std::unique(step_.nodes.begin(), step_.nodes.end()), step_.nodes.end());
    return std::move(step_);
  }

 private:
  BatchKernel& kernel() { return std::get<BatchKernel>(step_.kernel); }

  int add_operand(const Operand& operand) {
    step_.operands.push_back(operand);
    return static_cast<int>(step_.operands.size()) - 1;
  }

  void store_further_results(NodeId id, int value) {
    int index = 0;
    for (const Operand& result : assignment_.further_results(id)) {
      const MatrixStore store{value, add_operand(result), static_cast<MatrixStore::Part>(++index)};
      kernel().stores.push_back(store);
      if (store.has_codes()) continue;
      step_.written.push_back(store.operand);
      std::get<Decomposition>(kernel().values[value].source).vectors = true;
    }
  }

  void give_threads_to(Index count) {
    kernel().group_size = std::max(kernel().group_size,
                                   static_cast<int>(std::bit_ceil(static_cast<unsigned>(count))));
  }

  /// On a GPU a thread holds a row, and an LU's last row is no row of its matrix.
  int add(const Node& node, MatrixValue value) {
    if (node.op() == Op::lu) value.rows = value.cols;
    give_threads_to(value.rows);
    kernel().values.push_back(value);
    return static_cast<int>(kernel().values.size()) - 1;
  }

  /// A map's operands are read at its own shape, to which loads broadcast.
  int compute(const Node& node, const Extents& shape) {
    MatrixValue value{built_in::Map{node.operation.function}, shape.rows, shape.cols};
    if (node.op() == Op::product) value.source = built_in::Product();
    if (const auto factorization = factorization_for(node.operation)) value.source = *factorization;
    if (is_decomposition(node.op())) {
      value.source = std::get<Decomposition>(kernel_form_of(node));
      give_threads_to(shape.cols);
    }
    const bool reads_lu =
        node.op() == Op::lu_solve || node.op() == Op::lu_inverse || node.op() == Op::lu_logdet;
    for (const NodeId id : node.operands) {
      value.operands.push_back(read(id, node.op() == Op::map ? shape : graph_[id].shape,
                                    reads_lu && value.operands.empty()));
    }
    return add(node, value);
  }

  int read(NodeId id, const Extents& shape, bool is_lu) {
    if (const auto found = owned_.find(id); found != owned_.end() && !fusion_.only_maps[id])
      return found->second;
    const std::tuple<NodeId, Index, Index> key(id, shape.rows, shape.cols);
    if (const auto found = read_.find(key); found != read_.end()) return found->second;
    const Node& node = graph_[id];
    if (fusion_.only_maps[id]) {
      step_.nodes.push_back(id);
      return read_[key] = compute(node, shape);
    }
    const MatrixValue::Load load{add_operand(assignment_.of(id)), is_lu};
    return read_[key] = add(node, {load, is_lu ? shape.cols : shape.rows, shape.cols});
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
