// The emulated driver's executable graphs.
#include <algorithm>

#include "emulator/exports.hpp"
#include "emulator/graphs.hpp"
#include "emulator/modules.hpp"
#include "emulator/streams.hpp"

namespace sparsefuse_test::emulator {
namespace {

constexpr long most_loop_iterations = 10'000'000;

/// Copies of a graph and of its bodies, which a launch keeps as they were when it was made.
struct GraphCopies {
  CUgraph top;
  std::map<CUgraph, Graph> graphs = {};
  Conditions conditions = {};
};

struct Executable {
  std::shared_ptr<const GraphCopies> copies;
  Ticket last_launch = 0;
};

auto& executables() { return immortal<Registry<CUgraphExec, Executable>>(); }

/// The values of the conditional handles of the graph that is running.
struct RunningConditions {
  std::map<CUgraphConditionalHandle, std::optional<unsigned>> values;
};

auto& condition_values() { return immortal<RunningConditions>().values; }

void copy_with_bodies(CUgraph handle, GraphCopies& copies) {
  const Graph& graph = graph_of(handle);
  require(!graph.is_being_captured, "a capture is filling the graph");
  if (graph.is_spoiled) throw Refusal(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  copies.graphs.emplace(handle, graph);
  copies.conditions.insert(graph.conditions.begin(), graph.conditions.end());
  for (const GraphNode& node : graph.nodes) {
    if (node.loop != nullptr) copy_with_bodies(node.loop->body, copies);
  }
}

std::vector<Resource> uses_of(const GraphCopies& copies) {
  std::set<Resource> uses;
  for (const auto& [handle, graph] : copies.graphs) {
    for (const GraphNode& node : graph.nodes)
      uses.insert(node.work.uses.begin(), node.work.uses.end());
  }
  return {uses.begin(), uses.end()};
}

Traffic bytes_of_nodes(const Graph& graph) {
  Traffic total;
  for (const GraphNode& node : graph.nodes) total += node.work.traffic;
  total.launches = 0;
  return total;
}

bool condition_holds(CUgraphConditionalHandle handle) {
  const std::optional<unsigned> value = condition_values().at(handle);
  if (!value) throw Violation("a conditional handle has no default, and no kernel has set it");
  return *value != 0;
}

void run_nodes(const GraphCopies& copies, const Graph& graph) {
  visit_in_order(graph.before, [&](std::size_t place) {
    const GraphNode& node = graph.nodes[place];
    if (node.loop == nullptr) return perform(node.work);
    const Graph& body = copies.graphs.at(node.loop->body);
    for (long done = 0; condition_holds(node.loop->handle); ++done) {
      require(done < most_loop_iterations && !body.nodes.empty(), "a loop does not end");
      state().traffic += bytes_of_nodes(body);
      run_nodes(copies, body);
    }
  });
}

void run_graph(const GraphCopies& copies) {
  const std::shared_ptr<void> clear_at_end(nullptr, [](void*) { condition_values().clear(); });
  for (const auto& [handle, condition] : copies.conditions)
    condition_values()[handle] = condition.initial;
  run_nodes(copies, copies.graphs.at(copies.top));
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  require((flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) == 0,
          "the emulator does not know these flags");
  require(graph_of(graph).parent == nullptr, "a conditional node's body is the driver's");
  current_device();
  require_unsafe_calls_allowed();
  GraphCopies copies{graph};
  copy_with_bodies(graph, copies);
  require_live(uses_of(copies));
  for (const auto& [handle, condition] : copies.conditions)
    require(condition.has_node, "a conditional handle has no node");
  for (const auto& [handle, other] : executables()) {
    require(copies.conditions.empty() || other.copies->top != graph,
            "a graph with conditional nodes has one instantiation at a time");
  }
  if (state().graph_fault == GraphFault::has_no_memory_to_instantiate)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *executable = executables().add({std::make_shared<GraphCopies>(std::move(copies))});
  ++state().live.graphs;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  require_unsafe_calls_allowed();
  executables().remove(executable, "the executable graph");
  --state().live.graphs;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  Executable& executable = executables().at(handle, "the executable graph");
  GraphCopies copies = *executable.copies;
  graph_of(copies.top);  // its nodes' handles die with it
  Graph& graph = copies.graphs.at(copies.top);
  Work& work = graph.nodes[graph.places_of({node}).front()].work;
  require(work.kind == WorkKind::kernel, "the node is not a kernel's");
  require_current(work.device, "the node");
  work = kernel_work(*parameters);
  executable.copies = std::make_shared<GraphCopies>(std::move(copies));
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  Executable& executable = executables().at(handle, "the executable graph");
  const std::shared_ptr<const GraphCopies> copies = executable.copies;
  Work work{.kind = WorkKind::graph,
            .run = [copies] { run_graph(*copies); },
            .capturable = Capturable::never,
            .traffic = bytes_of_nodes(copies->graphs.at(copies->top)),
            .uses = uses_of(*copies)};
  work.traffic.launches = 1;
  require_live(work.uses);
  executable.last_launch = submit(stream_of(stream), std::move(work), {executable.last_launch});
  return CUDA_SUCCESS;
}

}  // namespace

void set_condition(unsigned long long handle, unsigned value) {
  if (const auto found = condition_values().find(handle); found != condition_values().end()) {
    found->second = value;
    return;
  }
  state().violations.emplace_back("cudaGraphSetConditional: the handle's graph is not running");
  state().failed_work = CUDA_ERROR_LAUNCH_FAILED;
}

Exports graph_launch_exports() {
  return {SPARSEFUSE_EMULATED(cuGraphInstantiate), SPARSEFUSE_EMULATED(cuGraphExecDestroy),
          SPARSEFUSE_EMULATED(cuGraphExecKernelNodeSetParams), SPARSEFUSE_EMULATED(cuGraphLaunch)};
}

}  // namespace sparsefuse_test::emulator
