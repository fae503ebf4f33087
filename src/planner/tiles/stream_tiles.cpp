// The rule that puts tile kernels in the place of large matrices that only feed small results.
#include <algorithm>

#include "graph/build.hpp"
#include "planner/cost.hpp"
#include "planner/rules/rules.hpp"
#include "planner/tiles/batch_sums.hpp"
#include "planner/tiles/row_forms.hpp"
#include "planner/tiles/tile_builder.hpp"

namespace dsl::detail {
namespace {

/// Smaller matrices stay in the cache.
constexpr double streaming_pays_from_size = 1 << 17;

/// The new form of each node that the outputs need.
std::vector<NodeId> tiled_forms(Graph& graph, std::vector<NodeId> nodes, const Streaming& streaming,
                                const TileGroups& kernels) {
  constexpr NodeId unmade = -1;
  const std::vector<int>& ready_at = kernels.ready_at;
  std::vector<NodeId> forms(graph.size(), unmade);
  std::ranges::stable_sort(nodes, {}, [&](NodeId id) { return ready_at[id]; });
  auto group = kernels.groups.begin();
  for (const NodeId id : nodes) {
    for (; group != kernels.groups.end() && group->stage < ready_at[id]; ++group)
      build_tiles(graph, streaming, ready_at, *group, forms);
    if (forms[id] != unmade) continue;
    NodeList operands = graph[id].operands;
    for (NodeId& operand : operands) operand = forms[operand];
    forms[id] = rebuilt(graph, graph[id], operands);
  }
  return forms;
}

/// Drops the results that only their own kernels read, such as a softmax's maxima.
void drop_inner_results(const Graph& graph, std::span<const NodeId> outputs,
                        std::span<const NodeId> forms, std::vector<TileGroup>& groups) {
  std::vector<NodeId> roots;
  for (const NodeId id : outputs) roots.push_back(forms[id]);
  std::vector<int> readers = graph.reader_counts(roots);
  for (const NodeId id : graph.reachable(roots)) {
    if (is_tile_result(graph, graph[id])) --readers[graph[id].operands[0]];
  }
  for (TileGroup& group : groups)
    std::erase_if(group.drains, [&](const Drain& drain) { return readers[forms[drain.id]] == 0; });
  std::erase_if(groups, [](const TileGroup& group) { return group.drains.empty(); });
}

std::vector<NodeId> with_tile_kernels(Graph& graph, std::span<const NodeId> before,
                                      const Machine& machine, double least_size) {
  const Streaming as_given = find_streaming(graph, before, least_size, Drains::as_written);
  if (std::ranges::none_of(as_given.drained, &std::optional<std::size_t>::has_value))
    return {before.begin(), before.end()};
  std::vector<NodeId> outputs = in_row_forms(graph, before, as_given);
  const std::vector<NodeId> nodes = graph.reachable(outputs);
  const Streaming streaming = find_streaming(graph, outputs, least_size, Drains::in_row_forms);
  TileGroups kernels = group_drains(graph, outputs, streaming, machine);
  drop_inner_results(graph, outputs, tiled_forms(graph, nodes, streaming, kernels), kernels.groups);
  const std::vector<NodeId> forms = tiled_forms(graph, nodes, streaming, kernels);
  for (NodeId& output : outputs) output = forms[output];
  return outputs;
}

double flops_for(const Graph& graph, std::span<const NodeId> outputs) {
  double flops = 0;
  for (const NodeId id : graph.reachable(outputs)) flops += work_of(graph, id).flops;
  return flops;
}

/// Reports list it with the rules. It is tried only on the way to tiles.
const Rule sum_batch_last{"sum-batch-last",
                          "each member of a batch is streamed, and the small results are summed",
                          "the sum would have 2^23 terms or more", nullptr};

std::vector<NodeId> stream_in_tiles(Rewriter& rewriter, std::span<const NodeId> before) {
  if (rewriter.asked == Lowering::library) return {before.begin(), before.end()};
  Graph& graph = rewriter.graph;
  const Machine& machine = rewriter.program.machine;
  const std::vector<NodeId> outputs = with_batch_sums_last(graph, before);
  if (!std::ranges::equal(outputs, before)) rewriter.record(sum_batch_last);
  std::vector<NodeId> streamed = with_tile_kernels(
      graph, outputs, machine, rewriter.asked == Lowering::jit ? 0 : streaming_pays_from_size);
  if (streamed == outputs ||
      flops_for(graph, streamed) <= most_growth_in_flops * flops_for(graph, outputs))
    return streamed;
  return with_tile_kernels(graph, outputs, machine, most_stored_for_speed);
}

}  // namespace

const Rule rules::stream_tiles{"stream-tiles",
                               "a large matrix is made and used a tile at a time, and never stored",
                               exact, nullptr, stream_in_tiles};

}  // namespace dsl::detail
