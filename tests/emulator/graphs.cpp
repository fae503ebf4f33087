// The emulated driver's graphs, conditional nodes and user objects.
#include "emulator/graphs.hpp"

#include <algorithm>
#include <span>

#include "emulator/exports.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct UserObject {
  UserObjectReference reference;
  /// The references that the program owns, as against its graphs.
  unsigned owned;
};

struct Graphs {
  Registry<CUgraph, Graph> live;
  Registry<CUuserObject, UserObject> user_objects;
  /// Handles rise, and so a graph's nodes are sorted by theirs.
  std::uintptr_t last_node = 0x1000;
  CUgraphConditionalHandle last_condition = 0;
};

Graphs& graphs() { return immortal<Graphs>(); }

template <class T>
bool is_all_zeros(const T* first, std::size_t count) {
  return std::ranges::all_of(std::as_bytes(std::span(first, count)),
                             [](std::byte byte) { return byte == std::byte{}; });
}

/// The handle may belong to the graph, or to one of which it is a body.
Condition& condition_for(CUgraph graph, CUgraphConditionalHandle handle) {
  for (; graph != nullptr; graph = graph_of(graph).parent) {
    Conditions& conditions = graph_of(graph).conditions;
    if (const auto found = conditions.find(handle); found != conditions.end()) return found->second;
  }
  throw Violation("the conditional handle is not this graph's");
}

void release_user_object(CUuserObject handle, unsigned count) {
  UserObject& object = graphs().user_objects.at(handle, "the user object");
  require(count > 0 && count <= object.owned, "the caller does not own {} references", count);
  object.owned -= count;
  if (object.owned == 0) graphs().user_objects.remove(handle, "the user object");
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  require(flags == 0, "the flags must be 0");
  *graph = create_graph();
  return CUDA_SUCCESS;
}

bool has_a_capture(const Graph& graph) {
  return graph.is_being_captured || std::ranges::any_of(graph.nodes, [](const GraphNode& node) {
           return node.loop != nullptr && has_a_capture(graph_of(node.loop->body));
         });
}

void destroy_graph(CUgraph handle) {
  for (const GraphNode& node : graph_of(handle).nodes) {
    if (node.loop != nullptr) destroy_graph(node.loop->body);
  }
  graphs().live.remove(handle, "the graph");
  --state().live.graphs;
}

CUresult cuGraphDestroy(CUgraph graph) {
  require(graph_of(graph).parent == nullptr, "a conditional node's body is the driver's");
  require(!has_a_capture(graph_of(graph)), "a capture is filling the graph");
  destroy_graph(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph,
                                        CUcontext context, unsigned initial, unsigned flags) {
  require(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT, "unknown flags");
  if (state().graph_fault == GraphFault::has_no_conditionals) return CUDA_ERROR_NOT_SUPPORTED;
  Conditions& conditions = graph_of(graph).conditions;
  const Condition condition{device_of(context), flags == 0 ? std::nullopt : std::optional(initial)};
  conditions.emplace(*handle = ++graphs().last_condition, condition);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* nodes,
                        const CUgraphEdgeData* edges, std::size_t count,
                        CUgraphNodeParams* parameters) {
  CUDA_CONDITIONAL_NODE_PARAMS& asked = parameters->conditional;
  require(
      parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && asked.type == CU_GRAPH_COND_TYPE_WHILE,
      "the emulator adds only conditional nodes that are loops");
  require(asked.size == 1, "a loop has one body");
  const auto* const unused = reinterpret_cast<const std::byte*>(&asked + 1);
  require(is_all_zeros(parameters->reserved0, 3) &&
              is_all_zeros(unused, reinterpret_cast<const std::byte*>(parameters + 1) - unused),
          "the parameters' unused bytes are not 0");
  Condition& condition = condition_for(graph, asked.handle);
  require(!condition.has_node, "the conditional handle has a node already");
  require(condition.device == device_of(asked.ctx), "the context is not the handle's");

  *node = add_node(graph, graph_of(graph).dependencies(nodes, edges, count),
                   {.device = condition.device});
  condition.has_node = true;
  const auto loop = std::make_shared<Loop>(Loop{asked.handle, create_graph()});
  graph_of(loop->body).parent = graph;
  graph_of(loop->body).device = condition.device;
  graph_of(graph).nodes.back().loop = loop;
  asked.phGraph_out = &loop->body;
  return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject* object, void* argument, CUhostFn destructor,
                            unsigned count, unsigned flags) {
  require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "the only flag is required");
  require(count > 0 && destructor != nullptr, "there is no reference or no destructor");
  *object = graphs().user_objects.add({{argument,
                                        [destructor](void* dying) {
                                          --state().live.graphs;
                                          call_back(destructor, dying);
                                        }},
                                       count});
  ++state().live.graphs;
  return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
  release_user_object(object, count);
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
  require(count > 0 && flags <= CU_GRAPH_USER_OBJECT_MOVE, "the count or the flags are wrong");
  graph_of(graph).user_objects.push_back(
      graphs().user_objects.at(object, "the user object").reference);
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) release_user_object(object, count);
  return CUDA_SUCCESS;
}

}  // namespace

std::vector<CUgraphNode> Graph::dependencies(const CUgraphNode* given, const CUgraphEdgeData* edges,
                                             std::size_t count) const {
  require(count == 0 || given != nullptr, "the dependencies are null");
  require(edges == nullptr || is_all_zeros(edges, count), "the emulator has only plain edges");
  std::vector<CUgraphNode> handles(given, given + count);
  const std::vector<std::size_t> places = places_of(handles);
  require(std::set(places.begin(), places.end()).size() == count, "a dependency is repeated");
  return handles;
}

std::vector<std::size_t> Graph::places_of(const std::vector<CUgraphNode>& handles) const {
  std::vector<std::size_t> places;
  for (CUgraphNode handle : handles) {
    const auto found = std::ranges::lower_bound(nodes, handle, {}, &GraphNode::handle);
    require(found != nodes.end() && found->handle == handle, "a node is not this graph's");
    places.push_back(found - nodes.begin());
  }
  return places;
}

std::vector<bool> Graph::ancestry_of(const std::vector<CUgraphNode>& handles) const {
  std::vector<bool> reached(nodes.size());
  for (const std::size_t place : places_of(handles)) reached[place] = true;
  for (std::size_t place = nodes.size(); place-- > 0;) {
    if (!reached[place]) continue;
    for (const std::size_t earlier : before[place]) reached[earlier] = true;
  }
  return reached;
}

CUgraph create_graph() {
  ++state().live.graphs;
  return graphs().live.add({});
}

Graph& graph_of(CUgraph handle) { return graphs().live.at(handle, "the graph"); }

void spoil_graph(CUgraph handle) {
  while (graph_of(handle).parent != nullptr) handle = graph_of(handle).parent;
  graph_of(handle).is_spoiled = true;
  if (!has_a_capture(graph_of(handle))) destroy_graph(handle);
}

CUgraphNode add_node(CUgraph handle, const std::vector<CUgraphNode>& dependencies, Work work) {
  Graph& graph = graph_of(handle);
  if (graph.parent != nullptr) {
    require(work.capturable == Capturable::anywhere, "a conditional node's body cannot hold it");
    require(work.device == graph.device, "the context is not the conditional node's");
  }
  graph.before.push_back(graph.places_of(dependencies));
  graph.nodes.push_back({std::bit_cast<CUgraphNode>(graphs().last_node += 16), std::move(work)});
  return graph.nodes.back().handle;
}

Exports graph_exports() {
  return {SPARSEFUSE_EMULATED(cuGraphCreate),
          SPARSEFUSE_EMULATED(cuGraphDestroy),
          SPARSEFUSE_EMULATED(cuGraphConditionalHandleCreate),
          SPARSEFUSE_EMULATED(cuGraphAddNode),
          SPARSEFUSE_EMULATED(cuUserObjectCreate),
          SPARSEFUSE_EMULATED(cuUserObjectRelease),
          SPARSEFUSE_EMULATED(cuGraphRetainUserObject)};
}

}  // namespace sparsefuse_test::emulator
