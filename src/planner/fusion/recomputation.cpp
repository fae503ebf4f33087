#include "planner/fusion/recomputation.hpp"

#include <algorithm>
#include <limits>

#include "graph/function_table.hpp"
#include "planner/cost.hpp"

namespace dsl::detail {
namespace {

// In the cost model's unit, the time to stream one element.
constexpr double cost_of_storing = 2;  ///< a write and a read
constexpr double cost_of_arithmetic = 1.0 / 8;
constexpr double cost_of_a_lookup = 0.5;

bool is_pointwise(const Node& node) {
  return !node.scalar() &&
         (node.op() == Op::map || node.op() == Op::sample || is_generator(node.op()));
}

}  // namespace

std::vector<bool> worth_recomputing(const Graph& graph, const Fusion& fusion) {
  // For each element, to get a node in a later sweep.
  std::vector<double> costs(graph.size(), std::numeric_limits<double>::infinity());
  std::vector<bool> chosen(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (is_pointwise(node)) {
      costs[id] = node.op() == Op::map ? cost_of_arithmetic * info_of(node.operation.function).cost
                                       : cost_of_a_lookup;
      for (const NodeId operand : node.operands) {
        if (graph[operand].scalar()) continue;
        costs[id] += costs[operand] * std::min(1.0, matrix_size(graph, operand).size() /
                                                        matrix_size(graph, id).size());
      }
    }
    chosen[id] = fusion.carried[id] && costs[id] <= cost_of_storing;
    if (!chosen[id] && (fusion.stored[id] || is_leaf(node.op()) || node.view()))
      costs[id] = node.op() == Op::constant ? 0 : 1;
  }
  // What lies between a chosen node and memory is computed again with it.
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!chosen[id]) continue;
    for (const NodeId operand : graph[id].operands) {
      if (!fusion.stored[operand] && is_pointwise(graph[operand])) chosen[operand] = true;
    }
  }
  return chosen;
}

}  // namespace dsl::detail
