#include "planner/fusion/recomputed_messages.hpp"

#include <boost/container/flat_set.hpp>

#include "graph/messages.hpp"
#include "planner/fusion/kernel_needs.hpp"

namespace dsl::detail {
namespace {

// Bounds on one message: its operations, and the stored matrices of its own size that it reads.
constexpr std::size_t most_message_nodes = 96, most_message_arrays = 4;

/// Whether a sweep could compute that operand, and would want each element of it about once.
bool reads_in_passing(const Graph& graph, const Node& reader, std::size_t position, Fusing fusing) {
  const std::optional<Needs> needs = needs_of(graph, reader, fusing);
  const bool gathers_rows = position > 0 && needs && needs->domain.on_pattern() &&
                            reader.op() != Op::scatter && reader.op() != Op::map;
  return needs && !needs->small && !gathers_rows && may_compute_operand(reader, position);
}

/// The nodes that something needs in memory.
std::vector<bool> needed_in_memory(const Graph& graph, std::span<const NodeId> nodes,
                                   std::span<const NodeId> outputs, Fusing fusing) {
  std::vector<bool> stored(graph.size());
  for (const NodeId id : outputs) stored[id] = true;
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    const Node& node = graph[*id];
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const bool passes = node.op() == Op::transpose
                              ? !stored[*id]
                              : reads_in_passing(graph, node, position, fusing);
      if (!passes) stored[node.operands[position]] = true;
    }
  }
  return stored;
}

}  // namespace

std::vector<int> recomputed_messages(const Graph& graph, std::span<const NodeId> outputs,
                                     Fusing fusing) {
  std::vector<int> sizes(graph.size());
  const std::vector<NodeId> nodes = graph.reachable(outputs);
  const auto has_list = [&](NodeId id) { return combines_listed_rows(graph[id]); };
  if (fusing == Fusing::never || std::ranges::none_of(nodes, has_list)) return sizes;
  const std::vector<bool> messages =
      messages_among(graph, outputs, needed_in_memory(graph, nodes, outputs, fusing));

  struct Makeup {
    boost::container::flat_set<NodeId> nodes, arrays;
  };
  std::map<NodeId, Makeup> makeups;
  for (const NodeId id : nodes) {
    const Node& node = graph[id];
    if (!messages[id] || (node.op() != Op::gather && node.op() != Op::map)) continue;
    Makeup makeup{{id}, {}};
    for (const NodeId operand : node.op() == Op::map ? node.operands : NodeList()) {
      const Node& read = graph[operand];
      if (const auto inner = makeups.find(operand); inner != makeups.end()) {
        makeup.nodes.insert(inner->second.nodes.begin(), inner->second.nodes.end());
        makeup.arrays.insert(inner->second.arrays.begin(), inner->second.arrays.end());
      } else if (read.shape.rows != 1 && read.shape.cols != 1 && read.op() != Op::constant &&
                 !is_generator(read.op())) {
        makeup.arrays.insert(operand);
      }
    }
    if (makeup.nodes.size() > most_message_nodes || makeup.arrays.size() > most_message_arrays)
      continue;
    sizes[id] = static_cast<int>(makeup.nodes.size());
    makeups.emplace(id, std::move(makeup));
  }
  return sizes;
}

}  // namespace dsl::detail
